"""The numbers that a page's scripts draw. A script file can be loaded from disk, which JSON cannot."""

import json
from dataclasses import asdict
from typing import Any

import numpy as np

from kenyon.leaderboard.ranking import Row, Table, references_of
from kenyon.leaderboard.reports.curves import mean_matrix, plots
from kenyon.leaderboard.reports.scatter import spans_decades
from kenyon.leaderboard.statistics import headline_errors, student_quantile


def entry_script(name: str, row: Row) -> str:
    entry, matrix = row.entry, mean_matrix(row.entry)
    curves = [
        asdict(plot)
        | {
            "curves": [
                {key: np.round(values, 5).tolist() for key, values in vars(curve).items()} for curve in own
            ]
        }
        for plot, own in plots(entry).items()
    ]
    data = {
        "label": row.label,
        "json": entry.model_dump_json(),
        "plots": curves,
        "matrix": None if matrix is None else np.nan_to_num(matrix, nan=-1).round(3).tolist(),
        "pairsSamples": entry.headline == entry.protocol.share_metric(entry.runs[0]),
        "testErrors": headline_errors(entry),
    }
    return f"kenyon.entries[{json.dumps(name)}] = {json.dumps(data, separators=(',', ':'))};\n"


def table_data(table: Table) -> dict[str, Any]:
    info, most_seeds = table.columns[0], max(len(entry.seeds) for entry in table.entries)
    return {
        "heading": info.heading,
        "digits": 3 if info.format == "fraction" else None,
        "sign": table.entries[0].protocol.sign,
        "logScore": spans_decades(table.entries),
        "references": [reference.model_dump() for reference in references_of(table.entries)],
        "quantiles": [0, 0, *student_quantile(np.arange(2, most_seeds + 1)).tolist()],  # by number of seeds
    }
