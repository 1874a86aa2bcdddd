"""Finding an agent by name. Built-in ones are named by string, so listing them imports nothing."""

import hashlib
import importlib.util
import sys
from functools import reduce
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from kenyon.data.errors import UserError, unknown_name

PLUGIN_GROUP = "kenyon.agents"


class BuiltIn(NamedTuple):
    target: str
    task: str
    description: str


class AgentFile(NamedTuple):
    """A file's text as it was when a run began, so that editing it meanwhile changes no seed."""

    path: Path
    text: bytes
    attribute: str


def _classes(target: str, description: str) -> BuiltIn:
    return BuiltIn(f"kenyon.{target}", "classes", description)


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
    "finetune": _classes("baselines.gradient.finetune:Finetune", "Plain SGD: the lower bound"),
    "ewc": _classes("baselines.gradient.ewc:EWC", "Elastic weight consolidation"),
    "si": _classes("baselines.gradient.si:SI", "Synaptic intelligence"),
    "lwf": _classes("baselines.gradient.lwf:LwF", "Learning without forgetting"),
    "replay": _classes("baselines.gradient.replay:Replay", "Experience replay from a reservoir buffer"),
    "der": _classes("baselines.gradient.der:DER", "Dark experience replay (DER++)"),
    "er-ace": _classes("baselines.gradient.er_ace:ERACE", "Replay with an asymmetric cross-entropy"),
    "agem": _classes("baselines.gradient.agem:AGEM", "Averaged gradient episodic memory"),
    "gdumb": _classes("baselines.gradient.gdumb:GDumb", "Retraining on a class-balanced buffer"),
    "ncm": _classes("baselines.analytic.ncm:NCM", "Nearest class mean"),
    "slda": _classes("baselines.analytic.slda:SLDA", "Streaming linear discriminant analysis"),
    "flymodel": _classes("baselines.analytic.flymodel:FlyModel", "A sparse code with capped synapses"),
    "ranpac": _classes("baselines.analytic.ranpac:RanPAC", "RanPAC's head: a random expansion, then ridge"),
    "avalanche-naive": _classes("baselines.avalanche:AvalancheNaive", "Avalanche's own Naive"),
    "avalanche-ewc": _classes("baselines.avalanche:AvalancheEWC", "Avalanche's own EWC"),
    "avalanche-replay": _classes("baselines.avalanche:AvalancheReplay", "Avalanche's own Replay"),
    "plastic": _scenes(
        "agents.plastic.agent:Plastic", "Networks with additive and multiplicative plasticity"
    ),
    "plastic-plus": _scenes("agents.plastic.plus:PlasticPlus", "A plastic network, taken past its paper"),
    "fly-filter": _scenes("agents.fly_filter:FlyFilter", "The fly's novelty detector"),
    "hebbff": _scenes("baselines.sequence.hebbff:HebbFF", "One anti-Hebbian layer"),
    "lstm": _scenes("baselines.sequence.lstm:LSTM", "Long short-term memory"),
    "transformer": _scenes("baselines.sequence.transformer:Transformer", "Attention over a bounded window"),
    "window": _scenes("baselines.sequence.window:Window", "Keeps the last scenes and compares: a bound"),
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


def load_agent(agent: str | type | AgentFile) -> type:
    """The class behind a registered name, `module:Class` or `file.py:Class`."""
    if isinstance(agent, AgentFile):
        return _checked(load_object(agent), agent.attribute)
    if not isinstance(agent, str):
        return _checked(agent, type(agent).__name__)
    if agent in _registered:
        return _registered[agent]
    if agent in BUILT_IN:
        target = BUILT_IN[agent].target
    elif ":" in agent:
        target = agent
    elif point := plugins().get(agent):
        target = point.value.partition("[")[0].replace(" ", "")  # without any [extras]
        if ":" not in target:
            raise UserError(f"The entry point of {agent} is {point.value!r}, which is not module:Class.")
    elif agent.endswith(".py"):
        raise UserError(f"Name the class too: {agent}:ClassName.")
    else:
        raise unknown_name("agent", agent, registered_names())
    return _checked(load_object(target), agent)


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


def portable(agent: str | type) -> str | type | AgentFile:
    """The agent in a form that a worker process can load."""
    if not isinstance(agent, str):
        return agent
    return _read_file(agent) or _registered.get(agent, agent)


def load_object(target: str | AgentFile) -> object:
    """Import what `module:name` or `file.py:name` points to."""
    file = _read_file(target) if isinstance(target, str) else target
    place, _, attribute = (file.path.name, ":", file.attribute) if file else str(target).rpartition(":")
    try:
        module = _run_file(file) if file else _import(place)
    except UserError:
        raise
    except (Exception, SystemExit) as error:  # someone else's code can raise anything on import
        raise UserError(f"Importing {place} failed: {type(error).__name__}: {error}") from error
    try:
        return reduce(getattr, attribute.split("."), module)
    except AttributeError:
        own = [name for name, value in vars(module).items() if _defined_in(value, module)]
        raise UserError(f"{place}: {unknown_name('name', attribute, own)}") from None


def _defined_in(value: object, module: ModuleType) -> bool:
    return callable(value) and getattr(value, "__module__", None) == module.__name__


def _import(name: str) -> ModuleType:
    if not importlib.util.find_spec(name.partition(".")[0]):
        _look_in(Path.cwd())
    return importlib.import_module(name)


def _read_file(target: str) -> AgentFile | None:
    place, _, attribute = target.rpartition(":")
    if not place.endswith(".py"):
        return None
    path = Path(place).expanduser()
    if not path.is_file():
        raise UserError(f"There is no file {path}.")
    return AgentFile(path.resolve(), path.read_bytes(), attribute)


def _run_file(file: AgentFile) -> ModuleType:
    """Run the file afresh, so that neither old bytecode nor another seed's globals are used."""
    _look_in(file.path.parent)
    module = ModuleType(f"_kenyon_file_{hashlib.sha256(bytes(file.path)).hexdigest()[:12]}")
    module.__file__ = str(file.path)
    sys.modules[module.__name__] = module
    exec(compile(file.text, file.path, "exec", dont_inherit=True), vars(module))
    return module


def _look_in(folder: Path) -> None:
    # Last on the path, so that a stray file there cannot hide a library.
    if str(folder) not in sys.path:
        sys.path.append(str(folder))


def _checked(cls: object, name: str) -> type:
    if not isinstance(cls, type):
        raise UserError(f"{name} is not a class. Name the agent's class itself: each seed builds its own.")
    for method, arguments in (("learn", "experience"), ("act", "observations, state")):
        if not callable(getattr(cls, method, None)):
            raise UserError(f"{name} has no {method} method. Add `def {method}(self, {arguments})`.")
    return cls
