"""From CSV files to the paper's correlations and both nulls, against plain pandas and SciPy."""

import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import pearsonr
from timing import Comparison, best_seconds

from kenyon.analysis.connectome.compartments import COMPARTMENTS
from kenyon.analysis.connectome.statistics import DRAWS
from kenyon.analysis.connectome.symmetry import MBON07, PAM11, paper_loops, symmetry_of
from kenyon.data.connectome.csv_files import CONNECTIONS, NEURONS
from kenyon.data.connectome.load import load_connectome

SIZES = [(2_411, 108_875), (21_739, 3_550_403)]  # the mushroom body alone, and the public export


def write_tables(folder: Path, neurons: int, connections: int) -> None:
    """Random tables with the hemibrain's names and numbers of Kenyon cells."""
    rng = np.random.default_rng(0)
    subtypes = {"KCab-c": 250, "KCab-m": 354, "KCab-s": 281, "KCa'b'-m": 337, "KCg-m": 697}
    instances = [f"{name}_R" for name, count in subtypes.items() for _ in range(count)]
    instances += [MBON07] * 2 + [PAM11] * 7
    for part in COMPARTMENTS[1:]:
        instances += [f"{name}(x)_R" for name in f"{part.output_types}|{part.dopamine_types}".split("|")] * 3
    instances += ["other_R"] * (neurons - len(instances))
    ids = 200_000_000 + rng.choice(5_000_000_000, neurons, replace=False)
    types = pd.Series(instances).str.extract(r"([^(_]*)")[0]
    pd.DataFrame({"bodyId": ids, "type": types, "instance": instances}).to_csv(folder / NEURONS, index=False)
    pre, post = np.divmod(np.sort(rng.choice(neurons**2, connections, replace=False)), neurons)
    table = {"bodyId_pre": ids[pre], "bodyId_post": ids[post], "weight": rng.geometric(0.25, connections)}
    pd.DataFrame(table).to_csv(folder / CONNECTIONS, index=False)


def plain(folder: Path) -> list[float]:
    neurons = pd.read_csv(folder / NEURONS, index_col="bodyId")
    connections = pd.read_csv(folder / CONNECTIONS)
    mbons, pams = (neurons.index[neurons["instance"] == name] for name in (MBON07, PAM11))
    forward = connections[connections["bodyId_post"].isin(mbons)].groupby("bodyId_pre")["weight"].sum()
    back = connections[connections["bodyId_pre"].isin(pams)].groupby("bodyId_post")["weight"].sum()
    rng, correlations = np.random.default_rng(0), []
    for prefix in ("KC", "KCab"):
        types = neurons["type"][neurons["type"].str.startswith(prefix)]
        a, b = (side.reindex(types.index, fill_value=0).to_numpy() for side in (forward, back))
        correlations.append(pearsonr(a, b)[0])
        groups, within = types.groupby(types).indices.values(), b.copy()
        for _ in range(DRAWS):
            for members in groups:
                within[members] = rng.permutation(b[members])
            pearsonr(a, rng.permutation(b))
            pearsonr(a, within)
    return correlations


def ours(folder: Path) -> list[float]:
    return [symmetry_of(loop).r for loop in paper_loops(load_connectome(folder)).values()]


def measure() -> Iterator[Comparison]:
    for neurons, connections in SIZES:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            write_tables(folder, neurons, connections)
            np.testing.assert_allclose(ours(folder), plain(folder))
            seconds, peer_seconds = (best_seconds(partial(job, folder), repeat=2) for job in (ours, plain))
        yield Comparison(
            f"Connectome test on {connections:,} connections", "pandas and SciPy", seconds, peer_seconds
        )
