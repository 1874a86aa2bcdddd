"""Loading a table of a million rows, against pandas. kenyon also hashes, splits and sorts the rows.

Run as a script, it prints the memory that loading takes, as a multiple of the features' own.
"""

import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv, parquet
from timing import Comparison, best_seconds

from kenyon.data.datasets import load_dataset

ROWS, FEATURES = 1_000_000, 32
READERS = {".csv": pd.read_csv, ".parquet": pd.read_parquet}


@contextmanager
def table_files(rows: int) -> Iterator[list[Path]]:
    rng = np.random.default_rng(0)
    columns = {f"f{number}": rng.standard_normal(rows, np.float32) for number in range(FEATURES)}
    labels = pa.array([f"class {number}" for number in range(100)]).take(rng.integers(100, size=rows))
    with tempfile.TemporaryDirectory() as scratch:
        paths = [Path(scratch, f"table{suffix}") for suffix in READERS]
        for write, path in zip((csv.write_csv, parquet.write_table), paths, strict=True):
            write(pa.table(columns | {"label": labels}), path)
        yield paths


def measure() -> Iterator[Comparison]:
    with table_files(ROWS) as paths:
        for path in paths:
            read = READERS[path.suffix]
            seconds, peer_seconds = (best_seconds(partial(job, path), 2) for job in (load_dataset, read))
            job = f"Load a {path.suffix} file of {ROWS:,} rows and {FEATURES} features"
            yield Comparison(job, f"pandas.{read.__name__}", seconds, peer_seconds)


def resident_bytes(field: str) -> int:
    """On Linux."""
    return 1024 * int(re.findall(rf"{field}:\s+(\d+)", Path("/proc/self/status").read_text())[0])


def print_memory(warm_up: Path, path: Path) -> None:
    load_dataset(warm_up)  # which imports all that is needed
    before, data = resident_bytes("VmRSS"), load_dataset(path)
    share = (resident_bytes("VmHWM") - before) / (data.train_x.nbytes + data.test_x.nbytes)
    print(f"{path.suffix}: {share:.2f} times the features")


if __name__ == "__main__":
    if sys.argv[1:]:
        print_memory(*map(Path, sys.argv[1:]))
    else:
        with table_files(1000) as small, table_files(ROWS) as large:
            for pair in zip(small, large, strict=True):
                subprocess.run([sys.executable, __file__, *pair], check=True)
