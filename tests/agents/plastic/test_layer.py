import numpy as np
import pytest
import torch

from kenyon.agents.plastic import PlasticLayer, scan
from kenyon.data.errors import UserError


def by_the_paper(layer, x, plastic=None):
    """Equations 1 to 3 of the paper, with P itself as the state."""
    weight = layer.weight
    plastic = x.new_zeros(len(x), *weight.shape) if plastic is None else plastic
    multiplying = {"additive": 0, "multiplicative": layer.units, "stack": layer.units // 2}[layer.rule]
    activity = []
    for t in range(x.shape[1]):
        change = torch.cat([(weight * plastic)[:, :multiplying], plastic[:, multiplying:]], 1)
        h = getattr(torch, layer.activation)(
            torch.einsum("bij,bj->bi", weight + change, x[:, t]) + layer.bias
        )
        plastic = layer.decay.reshape(-1, 1) * plastic + layer.eta * torch.einsum("bi,bj->bij", h, x[:, t])
        activity.append(h)
    return torch.stack(activity, 1), plastic


def gradients(outputs, inputs):
    generator = torch.Generator().manual_seed(1)
    loss = sum((out * torch.randn(out.shape, generator=generator).to(out)).sum() for out in outputs)
    return torch.autograd.grad(loss, [tensor for tensor in inputs if tensor.requires_grad])


@pytest.mark.parametrize("path", ["kernel", "loop"])
@pytest.mark.parametrize("seed", range(24))
def test_random_layers_match_autograd_through_the_papers_equations(seed, path, monkeypatch):
    if path == "loop":
        monkeypatch.setattr(scan, "_suits_the_kernels", lambda x: False)
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    inputs, units = int(rng.choice([1, 7, 16, 25, 160])), int(rng.choice([1, 5, 16, 33, 70]))
    layer = PlasticLayer(
        inputs,
        units,
        ["additive", "multiplicative", "stack"][seed % 3],
        ["sigmoid", "tanh"][seed % 2],
        rng.choice(["scalar", "neuron", "synapse"]),
        rng.choice(["scalar", "neuron", "none"]),
    ).double()
    layer.decay_logit.data += torch.randn_like(layer.decay_logit)
    x = (torch.randn(3, rng.integers(1, 12), inputs).double() / inputs**0.5).requires_grad_()
    start = torch.randn(3, units, inputs).double().requires_grad_()

    h, state = layer(x, start)
    ours, theirs = (h, layer.eta * state), by_the_paper(layer, x, layer.eta * start)

    torch.testing.assert_close(ours, theirs, atol=1e-10, rtol=1e-10)
    leaves = [x, start, *layer.parameters()]
    torch.testing.assert_close(gradients(ours, leaves), gradients(theirs, leaves), atol=1e-9, rtol=1e-9)


@pytest.mark.parametrize("decay", [0.1, 0.99])
def test_float32_gradients_stay_accurate_over_a_long_episode(decay):
    torch.manual_seed(0)
    values = torch.randn(20, 25) / 5, torch.randn(20), torch.randn(20, 25) / 200, decay
    single = PlasticLayer.from_weights(*values)
    double = PlasticLayer.from_weights(*values).double()
    x = torch.randn(2, 600, 25).sign()
    ours = gradients(single(x)[:1], single.parameters())
    exact = gradients(by_the_paper(double, x.double())[:1], double.parameters())
    for got, wanted in zip(ours, exact, strict=True):
        assert (got - wanted).norm() < 1e-3 * wanted.norm()


def test_gradcheck_through_a_carried_state():
    torch.manual_seed(0)
    layer = PlasticLayer(3, 4, "stack", "tanh").double()
    names = [name for name, _ in layer.named_parameters()]

    def two_calls(x, *values):
        parameters = dict(zip(names, values, strict=True))
        first, state = torch.func.functional_call(layer, parameters, (x[:, :2],))
        return first, *torch.func.functional_call(layer, parameters, (x[:, 2:], state))

    x = torch.randn(2, 5, 3, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(two_calls, (x, *layer.parameters()))


def test_worked_example():
    layer = PlasticLayer.from_weights([[1.0, -1.0]], [0.0], 2.0, 0.5)
    h, state = layer(torch.tensor([[[1.0, 1.0], [1.0, 0.0]]]))
    second = 1 / (1 + np.exp(-(1 + 2 * 0.5)))
    np.testing.assert_allclose(h.detach()[0, :, 0], [0.5, second], rtol=1e-6)
    np.testing.assert_allclose(state.detach()[0, 0], [0.25 + second, 0.25], rtol=1e-6)


@pytest.mark.parametrize("decay", [0.0, 1.0])
def test_the_ends_of_the_decay_range_have_finite_gradients(decay):
    layer = PlasticLayer.from_weights(torch.randn(4, 3), torch.zeros(4), torch.randn(4), decay)
    x = torch.randn(2, 6, 3)
    torch.testing.assert_close(layer(x)[0], by_the_paper(layer, x)[0])
    assert all(grad.isfinite().all() for grad in gradients(layer(x), layer.parameters()))


def test_pieces_equal_the_whole_and_leave_the_state_they_were_given_alone():
    layer, x = PlasticLayer(6, 9), torch.randn(2, 10, 6)
    first, state = layer(x[:, :4])
    before = state.detach().clone()
    nothing, same = layer(x[:, :0], state)
    rest, final = layer(x[:, 4:], same)
    torch.testing.assert_close((torch.cat([first, nothing, rest], 1), final), layer(x))
    assert torch.equal(state, before)


def test_state_dict_restores_a_layer():
    saved, restored, x = PlasticLayer(6, 9, "stack"), PlasticLayer(6, 9, "stack"), torch.randn(2, 5, 6)
    restored.load_state_dict(saved.state_dict())
    assert torch.equal(saved(x)[0], restored(x)[0])


@pytest.mark.parametrize(("threads", "episodes_at_a_time"), [(3, 5), (1, 2), (2, 1)])
def test_sharing_out_the_episodes_changes_nothing(monkeypatch, threads, episodes_at_a_time):
    layer, x = PlasticLayer(25, 50), torch.randn(5, 100, 25, requires_grad=True)
    state = torch.randn(5, 50, 25, requires_grad=True)
    monkeypatch.setattr(scan, "_SYNAPSE_STEPS_WORTH_A_THREAD", 1)

    def shared_out(threads, episodes):
        monkeypatch.setattr(torch, "get_num_threads", lambda: threads)
        monkeypatch.setattr(scan, "_ACTIVITY_BYTES_AT_A_TIME", episodes * 100 * 50 * 4)
        return gradients(layer(x, state), [x, state, *layer.parameters()])

    torch.testing.assert_close(shared_out(threads, episodes_at_a_time), shared_out(1, 5), atol=0, rtol=0)


def test_training_memory_does_not_hold_a_trace_for_each_step():
    steps, inputs, units, saved = 300, 40, 50, []
    with torch.autograd.graph.saved_tensors_hooks(lambda t: saved.append(t.numel()) or t, lambda t: t):
        PlasticLayer(inputs, units)(torch.randn(1, steps, inputs))
    assert steps * units < sum(saved) < 2 * steps * (units + inputs)


def test_other_precisions_work():
    layer, x = PlasticLayer(4, 3), torch.randn(2, 5, 4)
    expected = layer(x)[0]
    with torch.autocast("cpu"):
        torch.testing.assert_close(layer(x.bfloat16())[0], expected, atol=0.05, rtol=0)
    torch.testing.assert_close(layer.bfloat16()(x.bfloat16())[0].float(), expected, atol=0.05, rtol=0)


def test_saturation_nan_and_the_float_mode():
    layer = PlasticLayer.from_weights([[1.0]], [0.0], 0.0, 0.5)
    h = layer(torch.tensor([1e6, -1e6, torch.nan]).reshape(3, 1, 1))[0].flatten()
    torch.testing.assert_close(h, torch.tensor([1.0, 0.0, torch.nan]), equal_nan=True)
    assert np.float32(1e-38) * np.float32(0.01) > 0  # denormals are back on for the caller


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: PlasticLayer(4, 3)(torch.zeros(1, 2, 5)), r"\(batch, time, 4\) inputs, not \(1, 2, 5\)"),
        (lambda: PlasticLayer(4, 3)(torch.zeros(1, 2, 4), torch.zeros(2, 3, 4)), "state"),
        (lambda: PlasticLayer(4, 3)(torch.zeros(1, 2, 4).double()), "float64"),
        (lambda: PlasticLayer(4, 3, rule="aditive"), "Did you mean 'additive'"),
        (lambda: PlasticLayer(4, 0), "at least one"),
        (lambda: PlasticLayer.from_weights(torch.zeros(3, 4), torch.zeros(4), 1.0, 0.5), "bias"),
        (lambda: PlasticLayer.from_weights(torch.zeros(3, 4), torch.zeros(3), 1.0, 1.5), "between 0 and 1"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(UserError, match=message):
        mistake()
