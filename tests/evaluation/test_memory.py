import array
import collections
import io
import logging
import threading
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numba
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import scipy.spatial
import scipy.special
import torch
from PIL import Image
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import SGDClassifier
from sklearn.neighbors import BallTree, KDTree, KNeighborsClassifier
from sklearn.svm import SVC

from kenyon.evaluation.memory import Weighing, weigh


def total(holder):
    return sum(weigh(holder).values())


def test_arrays_alone_and_in_containers_weigh_exactly_their_bytes():
    small, large = np.zeros(3, np.int8), np.zeros((5, 2))
    assert weigh(large) == weigh(torch.zeros(20)) == {"state": 80}
    assert weigh((small, large)) == {"0": 3, "1": 80}
    assert weigh({"a": small, "b": {"c": (large,)}, "d": None}) == {"a": 3, "b": 80}


def test_a_buffer_counts_once_and_a_view_counts_its_base():
    base = np.zeros(1000, np.float32)
    assert weigh(SimpleNamespace(view=base[:1])) == {"view": 4000}
    assert (
        total([base, base, base[5:].reshape(5, -1), torch.from_numpy(base), torch.from_numpy(base[9:])])
        == 4000
    )
    tensor = torch.zeros(1000)
    assert total([tensor[:1]]) == total([tensor[3:5].numpy()]) == total([tensor, tensor.numpy()]) == 4000
    assert total([np.broadcast_to(base[:1], (10**6, 1))]) == 4000


def test_a_network_counts_its_gradients_and_optimiser():
    agent = torch.nn.Module()
    agent.layer = torch.nn.Linear(1000, 100, bias=False)
    agent.optimiser = torch.optim.Adam(agent.parameters())
    agent.layer(torch.ones(1000)).sum().backward()
    agent.optimiser.step()
    assert total(agent) == pytest.approx(4 * 400_000, abs=1000)
    assert {"layer", "optimiser"} <= weigh(agent).keys()


def suspended(values):
    yield values


@pytest.mark.parametrize(
    "hide",
    [
        np.ndarray.tolist,
        np.ndarray.tobytes,
        list,
        suspended,
        lambda values: set(values.tolist()),
        lambda values: dict.fromkeys(values.tolist()),
        lambda values: [7] * len(values),
        lambda values: collections.deque(np.split(values, 100)),
        lambda values: array.array("d", values),
        lambda values: memoryview(values)[:1],
        lambda values: io.BytesIO(values.tobytes()),
        lambda values: "x" * values.nbytes,
        lambda values: int.from_bytes(values.tobytes()),
        lambda values: np.array([values, None], object),
        lambda values: partial(np.dot, values),
        lambda values: values.sum,
        lambda values: lambda: values,
        lambda values: lambda kept=values: None,
        lambda values: scipy.sparse.csr_array(values.astype(np.float32)[None]),
        lambda values: torch.sparse_coo_tensor(
            [range(4000)], values[:4000].astype("f"), check_invariants=True
        ),
    ],
)
def test_data_weighs_the_same_however_it_is_held(hide):
    values = np.random.default_rng(0).random(6000)
    assert total(SimpleNamespace(kept=hide(values))) == pytest.approx(48_000, rel=0.01)


@pytest.mark.parametrize(
    "hide",
    [
        KDTree,
        BallTree,
        scipy.spatial.cKDTree,
        lambda x: KNeighborsClassifier(algorithm="kd_tree").fit(x, np.arange(len(x)) % 2),
        lambda x: numba.typed.List(list(x.copy())),
        pd.DataFrame,
        lambda x: Image.fromarray(x.view(np.uint8).copy()).convert("P"),
    ],
)
def test_compiled_objects_are_weighed_or_named(hide):
    values = np.random.default_rng(0).random((1500, 64))
    weighing = Weighing(SimpleNamespace(kept=hide(values)))
    assert weighing.unweighable or 1 <= weighing.totals()["kept"] / values.nbytes < 1.3
    assert bool(weighing.unweighable) == isinstance(hide(values), Image.Image)


def test_ordinary_tools_are_not_called_unweighable():
    x, y = np.random.default_rng(0).random((50, 4)), np.arange(50) % 2
    models = [model.fit(x, y) for model in (SGDClassifier(), RandomForestClassifier(3), SVC())]
    others = [np.random.default_rng(0), torch.Generator(), threading.Lock(), scipy.special.expit, Path()]
    assert not Weighing(SimpleNamespace(tools=[*models, *others, pd.Series(y, y.astype(str))])).unweighable


def test_odd_things_do_not_stop_the_weighing(tmp_path):
    np.savez(tmp_path / "kept.npz", x=np.ones(3))
    narrow, turned = torch.zeros(1000, dtype=torch.float8_e4m3fn), torch.ones(2, dtype=torch.cfloat).conj()
    with np.load(tmp_path / "kept.npz") as file:
        weighing = Weighing(SimpleNamespace(file=file, lazy=torch.nn.LazyLinear(3), a=narrow, b=turned))
    assert weighing.totals()["a"] == 1000 and weighing.snapshot().checksum


def test_slots_and_cycles():
    class Slotted:
        __slots__ = ("itself", "rate", "unset", "weights")

    agent = Slotted()
    agent.weights, agent.rate, agent.itself = np.zeros(10), 0.5, [agent]
    assert weigh(agent) == {"weights": 80, "rate": 8}


def test_libraries_are_not_the_agents_memory():
    tools = SimpleNamespace(
        np=np, log=logging.getLogger("x"), loss=torch.nn.functional.relu, kind=torch.nn.Linear
    )
    assert total(tools) == 0
