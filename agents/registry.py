"""Finding an agent by name. Built-in ones are named by string, so listing them imports nothing."""

from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import NamedTuple

from kenyon.agents.loading import load_object
from kenyon.data.errors import UserError, unknown_name

PLUGIN_GROUP = "kenyon.agents"


class BuiltIn(NamedTuple):
    target: str
    task: str
    description: str
    needs_pixels: bool = False


def _classes(target: str, description: str) -> BuiltIn:
    return BuiltIn(f"kenyon.{target}", "classes", description)


def _pixels(target: str, description: str) -> BuiltIn:
    return _classes(target, description)._replace(needs_pixels=True)


def _scenes(target: str, description: str) -> BuiltIn:
    return BuiltIn(f"kenyon.{target}", "scenes", description)


BUILT_IN = {
    "mb": _classes("agents.mushroom.body:MushroomBody", "Mushroom body: a sparse code and a readout"),
    "mb-replay": _classes("agents.mushroom.replay:ReplayMushroomBody", "mb with long-term-memory replay"),
    "mb-hebbian": _classes("agents.mushroom.hebbian:HebbianMushroomBody", "mb-replay with local rules only"),
    "mb-connectome": _classes(
        "agents.mushroom.connectome:ConnectomeMushroomBody", "mb-replay with the fly's own wiring"
    ),
    "mb-plus": _classes("agents.mushroom.plus:MushroomBodyPlus", "The mushroom body, taken past its paper"),
    "mb-pixels": _pixels(
        "agents.mushroom.pixels:MushroomBodyPixels", "The mushroom body on raw pixels, with no pretraining"
    ),
    "finetune": _classes("baselines.gradient.finetune:Finetune", "Plain SGD: the lower bound"),
    "ewc": _classes("baselines.gradient.ewc:EWC", "Elastic weight consolidation"),
    "si": _classes("baselines.gradient.si:SI", "Synaptic intelligence"),
    "lwf": _classes("baselines.gradient.lwf:LwF", "Learning without forgetting"),
    "replay": _classes("baselines.gradient.replay:Replay", "Experience replay from a reservoir buffer"),
    "der": _classes("baselines.gradient.der:DER", "Dark experience replay (DER++)"),
    "er-ace": _classes("baselines.gradient.er_ace:ERACE", "Replay with an asymmetric cross-entropy"),
    "agem": _classes("baselines.gradient.agem:AGEM", "Averaged gradient episodic memory"),
    "gdumb": _classes("baselines.gradient.gdumb:GDumb", "Retraining on a class-balanced buffer"),
    "icarl": _classes("baselines.gradient.icarl:ICaRL", "iCaRL: distillation, herding and exemplar means"),
    "adapter": _pixels(
        "baselines.gradient.adapter:Adapter", "A ViT adapted in the first experience, then a head"
    ),
    "ncm": _classes("baselines.analytic.ncm:NCM", "Nearest class mean"),
    "slda": _classes("baselines.analytic.slda:SLDA", "Streaming linear discriminant analysis"),
    "flymodel": _classes("baselines.analytic.flymodel:FlyModel", "A sparse code with capped synapses"),
    "ranpac": _classes("baselines.analytic.ranpac:RanPAC", "RanPAC's head: a random expansion, then ridge"),
    "fly-cl": _classes("baselines.analytic.fly_cl:FlyCL", "Fly-CL: a sparse expansion, then ridge"),
    "acil": _classes("baselines.analytic.acil:ACIL", "ACIL's head: a random expansion and a fixed ridge"),
    "randumb": _classes("baselines.analytic.randumb:RanDumb", "RanDumb: random Fourier features, then LDA"),
    "fecam": _classes("baselines.analytic.fecam:FeCAM", "FeCAM: a covariance for each class"),
    "avalanche-naive": _classes("baselines.avalanche:AvalancheNaive", "Avalanche's own Naive"),
    "avalanche-ewc": _classes("baselines.avalanche:AvalancheEWC", "Avalanche's own EWC"),
    "avalanche-replay": _classes("baselines.avalanche:AvalancheReplay", "Avalanche's own Replay"),
    "plastic": _scenes(
        "agents.plastic.agent:Plastic", "Networks with additive and multiplicative plasticity"
    ),
    "plastic-plus": _scenes("agents.plastic.plus:PlasticPlus", "A plastic network, taken past its paper"),
    "plastic-sparse": _scenes(
        "agents.plastic.sparse:PlasticSparse", "Meta-learned plasticity on a sparse Kenyon-cell code"
    ),
    "fly-filter": _scenes("agents.fly_filter:FlyFilter", "The fly's novelty detector"),
    "hebbff": _scenes("baselines.sequence.hebbff:HebbFF", "One anti-Hebbian layer"),
    "lstm": _scenes("baselines.sequence.lstm:LSTM", "Long short-term memory"),
    "transformer": _scenes("baselines.sequence.transformer:Transformer", "Attention over a bounded window"),
    "deltanet": _scenes("baselines.sequence.deltanet:DeltaNet", "Gated DeltaNet: the delta rule, with decay"),
    "gla": _scenes("baselines.sequence.gla:GLA", "Gated linear attention"),
    "window": _scenes("baselines.sequence.window:Window", "Keeps the last scenes and compares"),
    "memoryless": _scenes("baselines.sequence.memoryless:Memoryless", "The best rule within one scene"),
}

_registered: dict[str, type] = {}


def register_agent(name: str, cls: type) -> None:
    """Make `cls` available as `name` in this process. Registering a name again replaces it."""
    if name in BUILT_IN:
        raise UserError(f"{name!r} is a built-in agent. Choose another name.")
    if not name or ":" in name:
        raise UserError(f"An agent's name cannot be empty or hold a colon, as {name!r} does.")
    _registered[name] = _checked(cls, name)


def plugins() -> dict[str, EntryPoint]:
    """Agents of installed packages, not yet imported. None can take a built-in name."""
    return {point.name: point for point in entry_points(group=PLUGIN_GROUP) if point.name not in BUILT_IN}


def registered_names() -> list[str]:
    return list(dict.fromkeys([*BUILT_IN, *plugins(), *_registered]))


def target_of(agent: str | type) -> str | type:
    """The class, or its `module:Class` or `file.py:Class`, behind whatever names an agent."""
    if not isinstance(agent, str) or ":" in agent:
        return agent
    if agent in _registered:
        return _registered[agent]
    if agent in BUILT_IN:
        return BUILT_IN[agent].target
    if point := plugins().get(agent):
        target = point.value.partition("[")[0].replace(" ", "")  # without any [extras]
        if ":" not in target:
            raise UserError(f"The entry point of {agent} is {point.value!r}, which is not module:Class.")
        return target
    if agent.endswith(".py"):
        raise UserError(f"Name the class too: {agent}:ClassName.")
    raise unknown_name("agent", agent, registered_names())


def load_agent(agent: str | type) -> type:
    target = target_of(agent)
    name = agent if isinstance(agent, str) else getattr(agent, "__name__", type(agent).__name__)
    return _checked(load_object(target) if isinstance(target, str) else target, name)


def agent_name(agent: str | type) -> str:
    """What an entry calls the agent. It never holds a folder."""
    if isinstance(agent, str):
        file, _, attribute = agent.rpartition(":")
        target = f"{Path(file).name}:{attribute}" if file.endswith(".py") else agent
    else:
        for name, cls in _registered.items():
            if cls is agent:
                return name
        target = f"{agent.__module__}:{agent.__name__}".removeprefix("__main__:")
    return next((name for name, known in BUILT_IN.items() if known.target == target), target)


def _checked(cls: object, name: str) -> type:
    if not isinstance(cls, type):
        raise UserError(f"{name} is not a class. Name the agent's class itself: each seed builds its own.")
    for method, arguments in (("learn", "experience"), ("act", "observations, state")):
        if not callable(getattr(cls, method, None)):
            raise UserError(f"{name} has no {method} method. Add `def {method}(self, {arguments})`.")
    return cls
