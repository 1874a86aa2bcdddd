"""The scan behind every plastic layer, and its gradients.

    r_t = (E ⊙ S_{t−1}) x_t,    h_t = φ(W x_t + b + r_t),    S_t = λ S_{t−1} + h_t x_tᵀ

Neurons do not interact, so they lie along the vector lanes and matrices arrive as (inputs, units). A few
blocks of neurons, as many as fit the L1 cache, run through a whole episode together: one block's activation
then overlaps the next one's arithmetic. φ(a) is k σ(k a) − (k − 1): the sigmoid at k = 1 and tanh at k = 2.
"""

import numpy as np

from kenyon.agents.kernels.jit import kernel
from kenyon.agents.kernels.simd import (
    FLUSH_DENORMALS,
    VECTOR_BYTES,
    aligned_empty,
    broadcast,
    lanes,
    load,
    load_first,
    prefetch,
    sigmoid,
    splat,
    store,
    store_first,
    swap_float_mode,
)

_L1_VECTORS = 28_000 // VECTOR_BYTES
_STEPS_AHEAD = 6  # processors do not foresee a walk backwards through time and forwards through units


@kernel
def forward(
    weight: np.ndarray,
    gain: np.ndarray,
    bias: np.ndarray,
    decay: np.ndarray,
    steepness: float,
    x: np.ndarray,
    trace: np.ndarray,
    h: np.ndarray,
    recalled: np.ndarray,
) -> None:
    """Fill `h` and `recalled` (r), both (episodes, steps, units), from `x` (episodes, steps, inputs).

    `trace` (S) is (episodes, inputs, units), and is advanced in place. `bias` and `decay` are (units,).
    """
    mode = swap_float_mode(FLUSH_DENORMALS)
    episodes, steps, inputs = x.shape
    units, width = len(bias), lanes(x)
    zero, one, k = splat(x, 0), splat(x, 1), splat(x, steepness)
    span = max(1, _L1_VECTORS // (3 * inputs)) * width
    tile = aligned_empty(3 * span * inputs, x)  # S, E and W for each input of each block
    latest = aligned_empty(span, x)
    for first in range(0, units, span):
        last = min(first + span, units)
        for unit in range(first, last, width):
            for j in range(inputs):
                at = 3 * ((unit - first) * inputs + j * width)
                store(tile, at + width, load_first(gain, j * units + unit, units - unit))
                store(tile, at + 2 * width, load_first(weight, j * units + unit, units - unit))
        for episode in range(episodes):
            for unit in range(first, last, width):
                store(latest, unit - first, zero)
                for j in range(inputs):
                    s = load_first(trace, (episode * inputs + j) * units + unit, units - unit)
                    store(tile, 3 * ((unit - first) * inputs + j * width), s)
            for t in range(steps):
                # Each step first makes the previous step's write, so that S is visited once.
                step = episode * steps + t
                now, before = step * inputs, (step - min(t, 1)) * inputs
                for unit in range(first, last, width):
                    keep = load_first(decay, unit, units - unit) if t else one
                    written = load(latest, unit - first)
                    fixed, fixed_2, r, r_2 = load_first(bias, unit, units - unit), zero, zero, zero
                    at = 3 * (unit - first) * inputs
                    for j in range(inputs):
                        s = keep * load(tile, at) + written * broadcast(x, before + j)
                        store(tile, at, s)
                        x_j = broadcast(x, now + j)
                        # Two sums take turns, which hides the latency of each addition.
                        r, r_2 = r_2 + load(tile, at + width) * s * x_j, r
                        fixed, fixed_2 = fixed_2 + load(tile, at + 2 * width) * x_j, fixed
                        at += 3 * width
                    r += r_2
                    active = k * sigmoid(k * (fixed + fixed_2 + r)) - (k - one)
                    store(latest, unit - first, active)
                    store_first(h, step * units + unit, units - unit, active)
                    store_first(recalled, step * units + unit, units - unit, r)
            before = ((episode + 1) * steps - 1) * inputs
            for unit in range(first, last, width):
                keep, written = load_first(decay, unit, units - unit), load(latest, unit - first)
                for j in range(inputs):
                    s = load(tile, 3 * ((unit - first) * inputs + j * width))
                    s = keep * s + written * broadcast(x, before + j)
                    store_first(trace, (episode * inputs + j) * units + unit, units - unit, s)
    swap_float_mode(mode)


@kernel
def backward(
    gain: np.ndarray,
    decay: np.ndarray,
    steepness: float,
    x: np.ndarray,
    h: np.ndarray,
    recalled: np.ndarray,
    grad_h: np.ndarray,
    delta: np.ndarray,
    by_synapse: np.ndarray,
    by_unit: np.ndarray,
) -> None:
    """Run D_t = λ D_{t+1} + δ_{t+1} x_{t+1}ᵀ backwards, where δ = ∂L/∂a and E ⊙ D_t = ∂L/∂S_t.

    Fills `delta`; `by_synapse` (episodes, 3, inputs, units) with D before the first step, ∂L/∂E from a zero
    trace, and ∂L/∂W; and `by_unit` (episodes, 2, units) with ∂L/∂b and ∂L/∂ln λ.

    A write that is read n steps later carries λ^(n−1), so ∂L/∂ln λ sums, over steps, the part of the loss's
    sensitivity that is passing through the trace: what later steps read, less what was written from here on.
    """
    mode = swap_float_mode(FLUSH_DENORMALS)
    episodes, steps, inputs = x.shape
    units, width = len(decay), lanes(x)
    zero, one, k = splat(x, 0), splat(x, 1), splat(x, steepness)
    span = max(1, _L1_VECTORS // (4 * inputs)) * width
    tile = aligned_empty(4 * span * inputs, x)  # D, ∂E, ∂W and E for each input of each block
    sums = aligned_empty(4 * span, x)  # ∂b, ∂ln λ, what is passing through, and the latest δ
    for first in range(0, units, span):
        last = min(first + span, units)
        for episode in range(episodes):
            tile[:] = 0
            sums[:] = 0
            for unit in range(first, last, width):
                for j in range(inputs):
                    at = 4 * ((unit - first) * inputs + j * width)
                    store(tile, at + 3 * width, load_first(gain, j * units + unit, units - unit))
            for t in range(steps - 1, -1, -1):
                step = episode * steps + t
                now, after = step * inputs, (step + min(steps - 1 - t, 1)) * inputs
                for j in range(0, inputs, width):
                    prefetch(x, now + j - _STEPS_AHEAD * inputs)
                for unit in range(first, last, width):
                    own, here, count = 4 * (unit - first), step * units + unit, units - unit
                    soon = here - _STEPS_AHEAD * units
                    prefetch(h, soon)
                    prefetch(recalled, soon)
                    prefetch(grad_h, soon)
                    prefetch(delta, soon)
                    keep, active = load_first(decay, unit, count), load_first(h, here, count)
                    later, through, through_2 = load(sums, own + 3 * width), zero, zero
                    at = own * inputs
                    for j in range(inputs):
                        outer = later * broadcast(x, after + j)
                        d = keep * load(tile, at) + outer
                        d_x = d * broadcast(x, now + j)
                        store(tile, at, d)
                        store(tile, at + width, load(tile, at + width) + active * d_x)
                        store(tile, at + 2 * width, load(tile, at + 2 * width) + outer)
                        through, through_2 = through_2 + load(tile, at + 3 * width) * d_x, through
                        at += 4 * width
                    through += through_2
                    error = (load_first(grad_h, here, count) + through) * (
                        (active + k - one) * (one - active)
                    )
                    store_first(delta, here, count, error)
                    passing = load(sums, own + 2 * width) - active * through
                    store(sums, own, load(sums, own) + error)
                    store(sums, own + width, load(sums, own + width) + passing)
                    store(sums, own + 2 * width, passing + error * load_first(recalled, here, count))
                    store(sums, own + 3 * width, error)
            for unit in range(first, last, width):
                own, count = 4 * (unit - first), units - unit
                for part in range(2):
                    total = load(sums, own + part * width)
                    store_first(by_unit, (2 * episode + part) * units + unit, count, total)
                for j in range(inputs):
                    at = own * inputs + 4 * j * width
                    outer = load(sums, own + 3 * width) * broadcast(x, episode * steps * inputs + j)
                    store(tile, at, load_first(decay, unit, count) * load(tile, at) + outer)
                    store(tile, at + 2 * width, load(tile, at + 2 * width) + outer)
                    for part in range(3):
                        row = (3 * episode + part) * inputs + j
                        store_first(by_synapse, row * units + unit, count, load(tile, at + part * width))
    swap_float_mode(mode)


@kernel
def add_input_gradient(
    weight: np.ndarray,
    gain: np.ndarray,
    decay: np.ndarray,
    direction: int,
    x: np.ndarray,
    trace: np.ndarray,
    write: np.ndarray,
    read: np.ndarray,
    grad_x: np.ndarray,
) -> None:
    """Add read_tᵀ (W + E ⊙ T) to `grad_x`, then T ← λ T + write_t x_tᵀ, stepping through time by `direction`.

    Both halves of ∂L/∂x have this form: T is S going forwards, and D going backwards. Here the inputs lie
    along the lanes, so matrices are (units, inputs).
    """
    mode = swap_float_mode(FLUSH_DENORMALS)
    episodes, steps, inputs = x.shape
    units, width = len(decay), lanes(x)
    tile = aligned_empty(3 * units * width, x)
    for first in range(0, inputs, width):
        count = inputs - first
        for episode in range(episodes):
            for i in range(units):
                store(tile, 3 * i * width, load_first(trace, (episode * units + i) * inputs + first, count))
                store(tile, (3 * i + 1) * width, load_first(gain, i * inputs + first, count))
                store(tile, (3 * i + 2) * width, load_first(weight, i * inputs + first, count))
            # Two steps a visit halve the loads. A last odd step is its own partner, and is stored last.
            for done in range(0, steps, 2):
                a = episode * steps + (done if direction > 0 else steps - 1 - done)
                b = a + direction * min(steps - 1 - done, 1)
                at_a, at_b = a * inputs + first, b * inputs + first
                x_a, x_b = load_first(x, at_a, count), load_first(x, at_b, count)
                sum_a, sum_b = load_first(grad_x, at_a, count), load_first(grad_x, at_b, count)
                for i in range(units):
                    at = 3 * i * width
                    s, e, w = load(tile, at), load(tile, at + width), load(tile, at + 2 * width)
                    keep = broadcast(decay, i)
                    sum_a += (w + e * s) * broadcast(read, a * units + i)
                    s = keep * s + x_a * broadcast(write, a * units + i)
                    sum_b += (w + e * s) * broadcast(read, b * units + i)
                    store(tile, at, keep * s + x_b * broadcast(write, b * units + i))
                store_first(grad_x, at_b, count, sum_b)
                store_first(grad_x, at_a, count, sum_a)
    swap_float_mode(mode)
