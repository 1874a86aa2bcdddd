"""The mushroom body's part of a connectome, in one form whatever its source."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from kenyon.data.errors import UserError
from kenyon.data.samples import fingerprint_of

NEURON_COLUMNS = ("bodyId", "type", "instance")
CONNECTION_COLUMNS = ("bodyId_pre", "bodyId_post", "weight")

# Patterns match a whole name, and mean the same in Python and in Cypher.
KENYON_CELLS = "KC.*"
PROJECTION_NEURONS = ".*_[a-z0-9]*PN.*"
MUSHROOM_BODY = f"{KENYON_CELLS}|{PROJECTION_NEURONS}|MBON.*|PAM.*|PPL.*|APL"


@dataclass(frozen=True, eq=False)
class Connectome:
    """Mushroom-body neurons and their connections, less those between two Kenyon cells, sorted by body id.

    A connection's weight is its count of synapses, over all regions of the brain and with no threshold.
    """

    neurons: pd.DataFrame  # indexed by bodyId, with type and instance
    connections: pd.DataFrame  # bodyId_pre, bodyId_post, weight
    source: str

    @property
    def fingerprint(self) -> str:
        return fingerprint_of(self.neurons.to_csv(lineterminator="\n"), self.connections.to_numpy("<i8"))

    def cells(self, pattern: str, by: str = "type") -> pd.Index:
        """The body ids whose type, or instance, matches a regular expression in full."""
        return self.neurons.index[self.neurons[by].str.fullmatch(f"(?:{pattern})")]

    def synapses(self, pre: pd.Index, post: pd.Index) -> np.ndarray:
        """The count from each of `pre` (rows) to each of `post` (columns)."""
        rows = pre.get_indexer(self.connections["bodyId_pre"])
        columns = post.get_indexer(self.connections["bodyId_post"])
        between = (rows >= 0) & (columns >= 0)
        counts = np.zeros((len(pre), len(post)), np.int64)
        counts[rows[between], columns[between]] = self.connections["weight"].to_numpy()[between]
        return counts

    def pn_to_kc(self) -> np.ndarray:
        """Synapse counts, (projection neurons that reach a Kenyon cell, all Kenyon cells)."""
        counts = self.synapses(self.cells(PROJECTION_NEURONS), self.cells(KENYON_CELLS))
        if not counts.any():
            raise UserError("The tables have no connection from a projection neuron to a Kenyon cell.")
        return counts[counts.any(axis=1)]


def mushroom_body(
    neurons: pd.DataFrame, connections: pd.DataFrame, source: str, needs: Sequence[str] = ()
) -> Connectome:
    """Check tables of any size and cut them down. `needs` lists instances that must be there."""
    neurons = neurons.set_index("bodyId").sort_index()[["type", "instance"]].fillna("").astype(str)
    if missing := sorted(set(needs) - set(neurons["instance"])):
        raise UserError(
            f"No neuron has the instance {' or '.join(missing)}. Use the hemibrain's tables, names unchanged."
        )
    _check_ids(neurons.index, connections)
    neurons = neurons[neurons["type"].str.fullmatch(f"(?:{MUSHROOM_BODY})")]
    kenyon_cells = neurons.index[neurons["type"].str.fullmatch(KENYON_CELLS)]
    if kenyon_cells.empty:
        raise UserError("No neuron is a Kenyon cell, whose type starts with KC. Use the hemibrain's tables.")
    pair = ["bodyId_pre", "bodyId_post"]
    for end in pair:
        connections = connections[connections[end].isin(neurons.index)]
    connections = connections[~connections[pair].isin(kenyon_cells).all(axis=1) & (connections["weight"] > 0)]
    connections = connections[list(CONNECTION_COLUMNS)].astype(np.int64).sort_values(pair, ignore_index=True)
    if (repeated := connections.duplicated(pair)).any():
        pre, post, _ = connections[repeated].iloc[0]
        raise UserError(f"The connection {pre} to {post} is listed twice. Give one total for each pair.")
    return Connectome(neurons, connections, source)


def _check_ids(ids: pd.Index, connections: pd.DataFrame) -> None:
    hint = "A spreadsheet that shows ids as 5.81E+09 rounds them when it saves: use the original files."
    if ids.has_duplicates:
        raise UserError(f"The neuron {ids[ids.duplicated()][0]} is listed twice. {hint}")
    for end in ("bodyId_pre", "bodyId_post"):
        if not (unlisted := connections[end][~connections[end].isin(ids)]).empty:
            raise UserError(
                f"{len(unlisted):,} connections have a {end}, such as {unlisted.iloc[0]}, that is not "
                f"in the table of neurons. Is that table cut short? {hint}"
            )
