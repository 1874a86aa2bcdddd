"""GLA and Gated DeltaNet in chunks, against their recurrences one frame at a time."""

import pytest
import torch
from torch.nn.functional import conv1d, logsigmoid, normalize, pad, silu

from kenyon.agents.registry import load_agent
from kenyon.baselines.sequence.deltanet import gated_delta_rule
from kenyon.baselines.sequence.gla import LEAST_LOG_DECAY, gated_linear_attention
from kenyon.envs.scenes.settings import open_stream


def looped(q, k, v, log_decay, beta, memory):
    outputs = []
    for t in range(q.shape[2]):
        memory = log_decay[:, :, t, :, None].exp() * memory
        value = v[:, :, t]
        if beta is not None:
            value = beta[:, :, t] * (value - torch.einsum("bhkv,bhk->bhv", memory, k[:, :, t]))
        memory = memory + torch.einsum("bhk,bhv->bhkv", k[:, :, t], value)
        outputs.append(torch.einsum("bhkv,bhk->bhv", memory, q[:, :, t]))
    return torch.stack(outputs, 2), memory


@pytest.mark.parametrize("steps", [1, 5, 32, 77])
@pytest.mark.parametrize("rule", ["gla", "delta"])
@pytest.mark.parametrize("forgetting", [0.05, 2.0])
def test_outputs_memory_and_gradients_are_those_of_the_recurrence(rule, steps, forgetting):
    torch.manual_seed(steps)
    (q, k, v, gates), memory = torch.randn(4, 2, 3, steps, 6), torch.randn(2, 3, 6, 6)
    inputs = [part.requires_grad_() for part in (q, k, v, gates, memory)]
    decay = (forgetting * logsigmoid(gates)).clamp(min=LEAST_LOG_DECAY)
    if rule == "gla":
        found, expected = gated_linear_attention(q, k, v, decay, memory), looped(q, k, v, decay, None, memory)
    else:
        given = q, normalize(k, dim=-1), v, decay[..., :1], gates[..., 1:2].sigmoid(), memory
        found, expected = gated_delta_rule(*given), looped(*given)
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)
    totals = (sum(part.sin().sum() for part in parts) for parts in (found, expected))
    ours, theirs = (torch.autograd.grad(total, inputs, retain_graph=True) for total in totals)
    torch.testing.assert_close(ours, theirs, atol=2e-3, rtol=2e-3)


@pytest.mark.parametrize("name", ["gla", "deltanet"])
def test_the_inputs_pass_a_causal_convolution_and_the_default_state_fits(name):
    stream = open_stream()
    agent = load_agent(name)(stream.observation_space, stream.action_space, seed=0)
    network, x, seen = agent.network, torch.randn(1, 9, 25), []
    recall = network.recall
    network.recall = lambda *given: seen.append(given) or recall(*given)
    state = network(x, None)[1]
    projected = pad((x @ network.project[2].T).mT, (3, 0))
    values = silu(conv1d(projected, network.convolution[2, :, None], groups=agent.heads * agent.size)).mT
    torch.testing.assert_close(seen[0][2].transpose(1, 2).flatten(2), values)
    assert 14_000 < sum(part.nbytes for part in state) <= 15_000
