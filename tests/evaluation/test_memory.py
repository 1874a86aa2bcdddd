import array
import collections
import io
import logging
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.sparse
import torch

from kenyon.evaluation.memory import weigh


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
