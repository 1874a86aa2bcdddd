"""Which neuPrint server to ask. Kept apart so that `kenyon --help` does not import pandas."""

from dataclasses import dataclass


@dataclass(frozen=True)
class NeuPrint:
    server: str = "neuprint.janelia.org"
    dataset: str = "hemibrain:v1.2.1"
    timeout: float = 300.0  # seconds, for all of the queries together
