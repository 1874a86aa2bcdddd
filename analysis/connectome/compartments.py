"""The compartments of the mushroom body's lobes, and the cells that meet in each."""

from dataclasses import dataclass

import pandas as pd

from kenyon.data.connectome.tables import Connectome

GAMMA, ALPHA_BETA, PRIME = "KCg.*", "KCab.*", "KCa'b'.*"


@dataclass(frozen=True)
class Compartment:
    """Patterns for the Kenyon cells that run through it, its output neurons and its dopamine neurons."""

    name: str
    kenyon_types: str
    output_types: str
    dopamine_types: str

    def outputs(self, connectome: Connectome) -> pd.Index:
        # Both sides, since _L and _R tell where the cell body is, and several types' dendrites cross over.
        return connectome.cells(rf"({self.output_types})\(.*", by="instance")

    def dopamine(self, connectome: Connectome) -> pd.Index:
        # The right side only, as with the paper's seven PAM11 cells.
        return connectome.cells(f"({self.dopamine_types}).*_R", by="instance")


ALPHA1 = Compartment("α1", ALPHA_BETA, "MBON07", "PAM11")

# Read from the hemibrain's instance names, such as MBON01(y5B'2a), for the output types 1 to 19.
COMPARTMENTS = (
    ALPHA1,
    Compartment("α2", ALPHA_BETA, "MBON18|MBON19", "PPL105"),
    Compartment("α3", ALPHA_BETA, "MBON14", "PPL106"),
    Compartment("β1", ALPHA_BETA, "MBON06", "PAM09|PAM10"),
    Compartment("β2", ALPHA_BETA, "MBON02", "PAM03|PAM04"),
    Compartment("α′1", PRIME, "MBON12|MBON15", "PPL103"),
    Compartment("α′2", PRIME, "MBON13", "PPL105"),
    Compartment("α′3", PRIME, "MBON16|MBON17", "PPL104"),
    Compartment("β′1", PRIME, "MBON09|MBON10", "PAM13|PAM14"),
    Compartment("β′2", PRIME, "MBON01|MBON02|MBON03|MBON04", "PAM02|PAM03|PAM05|PAM06|PAM15"),
    Compartment("γ1", GAMMA, "MBON11", "PPL101"),
    Compartment("γ2", GAMMA, "MBON12", "PPL103"),
    Compartment("γ3", GAMMA, "MBON09", "PAM12"),
    Compartment("γ4", GAMMA, "MBON05", "PAM07|PAM08"),
    Compartment("γ5", GAMMA, "MBON01", "PAM01|PAM15"),
)
