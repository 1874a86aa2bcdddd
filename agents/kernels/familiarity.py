"""The scan of `plastic-sparse`: pool the last frames, excite a few cells, read their traces, and write them.

With each frame at length 1, the pooled frame is p = Σ filter[lag] × frame[t − lag]. Then:

    gate      g = σ(GATE_GAIN × |p|² / |filter|² + GATE_BIAS)
    activity  a = tanh(SLOPE × (c − c₀)), for each winner's cosine c with p, and the runner-up's c₀
    marked    m = σ(STEEPNESS × (ln s − LEVEL)), for the winner's trace s
    logit     BIAS + Σ a × (MARKED × m + UNMARKED × (1 − m))
    write     s ← s + g × (1 − SPARING × σ(logit)) × a × (1 − s)
    decay     s ← s × exp(−DECAY), for every cell in every frame

Cells come in pairs with opposite wiring, so one product serves two. No cell fires while the gate is shut.
"""

import math

import numpy as np

from kenyon.agents.kernels.jit import kernel

# The places of the values in `rule`. The filter's taps follow them.
GATE_GAIN, GATE_BIAS, SLOPE, LEVEL, STEEPNESS, MARKED, UNMARKED, BIAS, SPARING, DECAY, FILTER = range(11)
SHUT = 0.01
TINY = 1e-12
_FADED = np.float32(1e-15)  # a smaller trace is set to zero, before it turns denormal
_BLOCK = 32


@kernel
def _sigmoid(value: float) -> float:
    return 1 / (1 + math.exp(-value))


@kernel
def _pool(rule: np.ndarray, frames: np.ndarray, t: int, pooled: np.ndarray) -> tuple[float, float, float]:
    """Fills `pooled`, and returns its length, its coherence and the gate. `frames[t]` is the oldest tap's."""
    taps, energy, power = len(rule) - FILTER, TINY, TINY
    pooled[:] = 0
    for lag in range(taps):
        tap = np.float32(rule[FILTER + lag])
        energy += float(tap * tap)
        for i in range(len(pooled)):
            pooled[i] += tap * frames[t + taps - 1 - lag, i]
    for value in pooled:
        power += value * value
    return math.sqrt(power), power / energy, _sigmoid(rule[GATE_GAIN] * power / energy + rule[GATE_BIAS])


@kernel
def _project(pooled: np.ndarray, wiring: np.ndarray, drive: np.ndarray) -> None:
    """Five inputs at a time, which spares most loads and stores of `drive`."""
    drive[:], whole = 0, len(pooled) // 5 * 5
    for i in range(0, whole, 5):
        a, b, c, d, e = pooled[i], pooled[i + 1], pooled[i + 2], pooled[i + 3], pooled[i + 4]
        u, v, w, x, y = wiring[i], wiring[i + 1], wiring[i + 2], wiring[i + 3], wiring[i + 4]
        for pair in range(len(drive)):
            drive[pair] += a * u[pair] + b * v[pair] + c * w[pair] + d * x[pair] + e * y[pair]
    for i in range(whole, len(pooled)):
        a, u = pooled[i], wiring[i]
        for pair in range(len(drive)):
            drive[pair] += a * u[pair]


@kernel
def _rank(drive: np.ndarray, cells: np.ndarray, strengths: np.ndarray) -> None:
    """Fills `cells` and `strengths` with the most driven cells, the strongest first."""
    cells[:], strengths[:], last = 0, 0, len(cells) - 1
    for start in range(0, len(drive), _BLOCK):
        block, least, has_any = drive[start : start + _BLOCK], strengths[last], False
        for index in range(len(block)):  # vectorised, unlike the loop that it mostly spares
            has_any |= abs(block[index]) > least
        for index in range(len(block) if has_any else 0):
            strength, place = abs(block[index]), last
            if strength > strengths[last]:
                while place and strengths[place - 1] < strength:
                    cells[place], strengths[place] = cells[place - 1], strengths[place - 1]
                    place -= 1
                cells[place], strengths[place] = 2 * (start + index) + (block[index] < 0), strength


@kernel
def _fade(values: np.ndarray, kept: np.float32) -> None:
    for cell in range(len(values)):
        value = values[cell] * kept
        values[cell] = value if abs(value) > _FADED else np.float32(0)


@kernel
def forward(
    rule: np.ndarray,
    wiring: np.ndarray,
    frames: np.ndarray,
    traces: np.ndarray,
    logits: np.ndarray,
    cells: np.ndarray,
    drives: np.ndarray,
    activities: np.ndarray,
    met: np.ndarray,
) -> None:
    """Advances `traces` (episodes, cells) in place, and fills `logits` (episodes, time).

    `wiring` is (inputs, cells / 2), and `frames` (episodes, taps − 1 + time, inputs). The last four are
    (episodes, time, winners + 1), and get the winners and the runner-up, their drives, their
    activities and the traces that they met.
    """
    pooled, drive = np.empty(len(wiring), np.float32), np.empty(wiring.shape[1], np.float32)
    kept = np.float32(math.exp(-rule[DECAY]))
    for episode in range(len(logits)):
        trace = traces[episode]
        for t in range(logits.shape[1]):
            _fade(trace, kept)
            (length, _, gate), logit = _pool(rule, frames[episode], t, pooled), rule[BIAS]
            if gate > SHUT:
                ranked, strengths = cells[episode, t], drives[episode, t]
                _project(pooled, wiring, drive)
                _rank(drive, ranked, strengths)
                for place, cell in enumerate(ranked[:-1]):
                    activity = math.tanh(rule[SLOPE] * (strengths[place] - strengths[-1]) / length)
                    marked = _sigmoid(rule[STEEPNESS] * (math.log(trace[cell] + TINY) - rule[LEVEL]))
                    logit += activity * (rule[MARKED] * marked + rule[UNMARKED] * (1 - marked))
                    activities[episode, t, place], met[episode, t, place] = activity, trace[cell]
                write = gate * (1 - rule[SPARING] * _sigmoid(logit))
                for place, cell in enumerate(ranked[:-1]):
                    trace[cell] += write * activities[episode, t, place] * (1 - trace[cell])
            logits[episode, t] = logit


@kernel
def backward(
    rule: np.ndarray,
    wiring: np.ndarray,
    frames: np.ndarray,
    errors: np.ndarray,
    logits: np.ndarray,
    cells: np.ndarray,
    drives: np.ndarray,
    activities: np.ndarray,
    met: np.ndarray,
) -> np.ndarray:
    """The gradient of `rule`, from that of the logits, for episodes that began with blank traces."""
    gradient, taps = np.zeros(len(rule)), len(rule) - FILTER
    pooled, pooled_error = np.empty(len(wiring), np.float32), np.empty(len(wiring))
    kept, energy = np.float32(math.exp(-rule[DECAY])), (rule[FILTER:] ** 2).sum() + TINY
    for episode in range(len(errors)):
        trace_errors = np.zeros(2 * wiring.shape[1], np.float32)
        for t in range(errors.shape[1] - 1, -1, -1):
            (length, coherence, gate), error = _pool(rule, frames[episode], t, pooled), errors[episode, t]
            if gate > SHUT:
                ranked, strengths = cells[episode, t], drives[episode, t]
                pooled_error[:], write_error, runner_up_error, radial = 0, 0.0, 0.0, 0.0
                for place, cell in enumerate(ranked[:-1]):
                    write_error += (
                        trace_errors[cell] * activities[episode, t, place] * (1 - met[episode, t, place])
                    )
                familiar = _sigmoid(logits[episode, t])
                write = gate * (1 - rule[SPARING] * familiar)
                gradient[SPARING] -= write_error * gate * familiar
                error -= write_error * gate * rule[SPARING] * familiar * (1 - familiar)
                for place, cell in enumerate(ranked[:-1]):
                    lead, trace = (strengths[place] - strengths[-1]) / length, met[episode, t, place]
                    activity, height = activities[episode, t, place], math.log(trace + TINY) - rule[LEVEL]
                    marked, after = _sigmoid(rule[STEEPNESS] * height), trace_errors[cell]

                    gradient[MARKED] += error * activity * marked
                    gradient[UNMARKED] += error * activity * (1 - marked)
                    height_error = error * activity * (rule[MARKED] - rule[UNMARKED]) * marked * (1 - marked)
                    gradient[STEEPNESS] += height_error * height
                    gradient[LEVEL] -= height_error * rule[STEEPNESS]
                    before = after * (1 - write * activity) + height_error * rule[STEEPNESS] / (trace + TINY)
                    trace_errors[cell] = before
                    # Trace × error is constant between a cell's firings, so its sum over time telescopes.
                    gradient[DECAY] -= t * (before * trace - after * (trace + write * activity * (1 - trace)))

                    evidence = rule[MARKED] * marked + rule[UNMARKED] * (1 - marked)
                    through_tanh = (error * evidence + after * write * (1 - trace)) * (1 - activity**2)
                    gradient[SLOPE] += through_tanh * lead
                    drive_error = through_tanh * rule[SLOPE] / length
                    _add_wiring(pooled_error, wiring, cell, drive_error)
                    runner_up_error -= drive_error
                    radial -= drive_error * lead / length
                _add_wiring(pooled_error, wiring, ranked[-1], runner_up_error)

                opening = write_error * write * (1 - gate)
                gradient[GATE_GAIN] += opening * coherence
                gradient[GATE_BIAS] += opening
                stretch = 2 * opening * rule[GATE_GAIN] / energy
                for lag in range(taps):
                    total = -stretch * coherence * rule[FILTER + lag]
                    for i in range(len(pooled)):
                        total += (pooled_error[i] + (radial + stretch) * pooled[i]) * frames[
                            episode, t + taps - 1 - lag, i
                        ]
                    gradient[FILTER + lag] += total
            gradient[BIAS] += error
            _fade(trace_errors, kept)
    return gradient


@kernel
def _add_wiring(total: np.ndarray, wiring: np.ndarray, cell: int, weight: float) -> None:
    signed = -weight if cell % 2 else weight
    for i in range(len(total)):
        total[i] += signed * wiring[i, cell // 2]
