"""What a trained network does in one episode, in pictures."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
import torch
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from torch.nn.utils.rnn import pad_sequence
from torch.utils._pytree import tree_leaves

from kenyon.agents.interface import build_agent, checked_settings
from kenyon.agents.plastic import PlasticLayer
from kenyon.agents.registry import load_agent, registered_names
from kenyon.data.errors import UserError
from kenyon.envs.catalogue import find_env
from kenyon.envs.scenes.stream import SceneStream
from kenyon.evaluation.running.plan import OpenProtocol
from kenyon.leaderboard.reports.figures import COLOURS, GREY, new_figure
from kenyon.leaderboard.schema import Entry, SceneRun

SCENES_SHOWN = 30
FRAMES_AROUND = 4
PARTS_SHOWN, VALUES_SHOWN = 3, 100


@dataclass(frozen=True)
class LayerRecord:
    title: str
    layer: PlasticLayer
    inputs: torch.Tensor  # (time, inputs)
    activity: np.ndarray  # (time, units)

    def trace_at(self, frame: int) -> torch.Tensor:
        """The trace that this frame is read through."""
        return self.layer(self.inputs[None, :frame])[1][0]


@dataclass(frozen=True)
class Recording:
    stream: SceneStream
    layers: list[LayerRecord]
    familiarity: np.ndarray
    labels: np.ndarray
    states: list[np.ndarray]  # of a network with no plastic layer: each part as (frames shown, values)


def trained_network(
    entry: Entry, folder: Path, seed: int | None, data: Path | None, code: str | None = None
) -> tuple[torch.nn.Module, SceneStream]:
    """The network that passed r_max, and the stream at that interval. `code` names its agent's class."""
    if seed is not None and seed not in entry.seeds:
        raise UserError(f"The entry has no seed {seed}. It has {', '.join(map(str, entry.seeds))}.")
    run = entry.runs[0 if seed is None else entry.seeds.index(seed)]
    no_network = UserError(f"inspect shows networks on scene tasks, and {entry.agent.name!r} is not one.")
    if not isinstance(run, SceneRun):
        raise no_network
    if not code and entry.agent.name not in registered_names():
        raise UserError(
            f"{entry.agent.name!r} is not registered, and inspect runs no code that an entry names. "
            "Give its class yourself, as --agent FILE.py:Class."
        )

    stream = _test_stream(entry, data)
    if run.levels:
        stream = replace(stream, interval=run.levels[-1].interval)
    cls = load_agent(code or entry.agent.name)
    settings = checked_settings(cls, entry.agent.params)
    spaces = stream.observation_space, stream.action_space
    agent: Any = build_agent(cls, *spaces, seed=run.seed, device="cpu", settings=settings)
    network = getattr(agent, "network", None)
    if not isinstance(network, torch.nn.Module):
        raise no_network
    if run.weights is None or not (folder / run.weights).is_file():
        raise UserError(
            "There are no weights beside this entry. `kenyon run` makes the entry again with them."
        )
    try:
        agent.load_state_dict(safetensors.numpy.load_file(folder / run.weights))
    except safetensors.SafetensorError as error:
        raise UserError(f"{folder / run.weights} is not a whole safetensors file ({error}).") from error
    return network, stream


@torch.no_grad()
def record(network: torch.nn.Module, stream: SceneStream) -> Recording:
    x, y = stream.episodes(np.random.default_rng(0), 1)
    layers: list[LayerRecord] = []

    def record_layer(layer: Any, given: tuple, returned: tuple) -> None:
        title = f"Layer {len(layers) + 1}: {layer.rule}, λ = {layer.decay.median():.3f}"
        layers.append(LayerRecord(title, layer, given[0][0], returned[0][0].numpy()))

    hooks = [layer.register_forward_hook(record_layer) for layer in _plastic_layers(network)]
    logits = network(frames := torch.from_numpy(x), None)[0].flatten()
    for hook in hooks:
        hook.remove()
    states = [] if layers else _states(network, frames, _frames_shown(stream))
    return Recording(stream, layers, logits.sigmoid().numpy(), y[0], states)


def _states(network: torch.nn.Module, frames: torch.Tensor, shown: np.ndarray) -> list[np.ndarray]:
    """Of each part of the state, the values that change most over the frames shown."""
    state, history = None, []
    for time in range(shown[-1] + 1):
        state = network(frames[:, time : time + 1], state)[1]
        if time >= shown[0]:
            history.append(
                [part.flatten().float().clone() for part in tree_leaves(state) if part is not None]
            )
    parts = [pad_sequence(list(part), batch_first=True).numpy() for part in zip(*history, strict=True)]
    largest = sorted((part for part in parts if part.shape[1] > 1), key=lambda part: -part.size)[:PARTS_SHOWN]
    return [part[:, np.sort(np.argsort(-part.std(0))[:VALUES_SHOWN])] for part in largest]


def _frames_shown(stream: SceneStream) -> np.ndarray:
    first = min(stream.interval, max(0, stream.scene_count - SCENES_SHOWN)) * stream.frames
    return np.arange(first, min(stream.steps, first + SCENES_SHOWN * stream.frames))


@torch.no_grad()
def figures(recording: Recording) -> dict[str, Figure]:
    if not recording.layers:
        return {"activity": _activity(recording)}
    return {
        "activity": _activity(recording),
        "weights": _weights(recording),
        "plasticity": _plasticity(recording),
    }


def _test_stream(entry: Entry, data: Path | None) -> SceneStream:
    # The fingerprint stands for the backbone, which only has to be named where it is not the usual one.
    settings = {k: v for k, v in entry.env.params.items() if k != "backbone" or k in entry.env.changed}
    protocol: Any = OpenProtocol().of(
        find_env(entry.env.id), settings | ({"data": data} if data else {}), "cpu"
    )
    if protocol.fingerprint() != entry.env.data:
        raise UserError("The network was trained on other data than this. Give the same data with --data.")
    return protocol.test_stream


def _plastic_layers(network: torch.nn.Module) -> list[PlasticLayer]:
    return [module for module in network.modules() if isinstance(module, PlasticLayer)]


def _activity(recording: Recording) -> Figure:
    stream, time = recording.stream, _frames_shown(recording.stream)
    maps = [(layer.title, "Unit", layer.activity[time]) for layer in recording.layers]
    maps += [
        (f"State, part {n}: the values that change most", "Value", part)
        for n, part in enumerate(recording.states, 1)
    ]
    count = len(maps)
    figure, axes = new_figure(
        count + 1, size=(9, 2 + 1.9 * count), sharex=True, height_ratios=[*[3] * count, 2], squeeze=False
    )
    for (title, rows, values), panel in zip(maps, axes := axes[:, 0], strict=False):
        _heatmap(panel, values.T, title, extent=(time[0] - 0.5, time[-1] + 0.5, values.shape[1] - 0.5, -0.5))
        panel.set_ylabel(rows)
    axes[-1].plot(time, recording.familiarity[time], color="#cccccc", lw=1)
    for label, name, colour in (0, "novel", GREY), (1, "familiar", COLOURS[1]):
        scored = time[recording.labels[time] == label]
        axes[-1].plot(
            scored, recording.familiarity[scored], "o", color=colour, label=f"End of a {name} scene"
        )
    axes[-1].set(xlabel=f"Frame, at R = {stream.interval}", ylabel="P(familiar)", ylim=(-0.1, 1.1))
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    return figure


def _weights(recording: Recording) -> Figure:
    figure, axes = new_figure(len(recording.layers), 2, size=(8, 3.2 * len(recording.layers)), squeeze=False)
    for layer, row in zip(recording.layers, axes, strict=True):
        weight = layer.layer.weight
        for panel, name, values in zip(row, "Wη", (weight, layer.layer.eta.expand_as(weight)), strict=True):
            _heatmap(panel, values.numpy(force=True), f"{name}. {layer.title}")
            panel.set(xlabel="Input", ylabel="Unit")
    return figure


def _plasticity(recording: Recording) -> Figure:
    familiar = np.flatnonzero(recording.labels == 1)
    last = int(familiar[len(familiar) // 2]) if len(familiar) else len(recording.labels) - 1
    frames = range(max(0, last + 1 - FRAMES_AROUND), last + 1)
    rows = 2 * len(recording.layers)
    figure, axes = new_figure(rows, len(frames), size=(9, 0.6 + 1.7 * rows), squeeze=False, sharey="row")
    figure.suptitle(f"The weights that each frame meets, up to the end of a familiar scene at frame {last}")
    for number, layer in enumerate(recording.layers):
        traces = torch.stack([layer.trace_at(frame) for frame in frames])
        plastic, effective = layer.layer.eta * traces, layer.layer.weight + layer.layer.gain * traces
        for row, name, values in zip(
            axes[2 * number :], ("plastic", "effective"), (plastic, effective), strict=False
        ):
            limit = _colour_limit(values.numpy())
            for panel, matrix in zip(row, values.numpy(), strict=True):
                image = panel.imshow(matrix, cmap="RdBu_r", vmin=-limit, vmax=limit, **_CELLS)
                panel.set(xticks=[], yticks=[])
            row[0].set_ylabel(f"Layer {number + 1}, {name}")
            figure.colorbar(image, ax=row, pad=0.01)
    for panel, frame in zip(axes[0], frames, strict=True):
        panel.set_title(f"Frame {frame}: P(familiar) {recording.familiarity[frame]:.2f}", fontsize=9)
    return figure


_CELLS: dict[str, Any] = {"aspect": "auto", "interpolation": "nearest"}


def _heatmap(panel: Axes, values: np.ndarray, title: str, **placement: Any) -> None:
    limit = _colour_limit(values)
    image = panel.imshow(values, cmap="RdBu_r", vmin=-limit, vmax=limit, **_CELLS, **placement)
    panel.set_title(title, fontsize=10)
    panel.locator_params(integer=True)
    panel.figure.colorbar(image, ax=panel, pad=0.01)


def _colour_limit(values: np.ndarray) -> float:
    """A few outliers would otherwise wash out the rest."""
    return float(np.quantile(np.abs(values), 0.995)) or 1.0
