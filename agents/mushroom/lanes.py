"""The encoder's inner loop, which works on 32 samples at once, one in each 16-bit SIMD lane."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from kenyon.agents.jit import kernel

LANES = 32
GROUP = 8  # independent sums, which hide the latency of each addition


@kernel
def lane_rows(count: int) -> np.ndarray:
    """Uninitialised uint16 of shape (count, LANES), each row on a cache line of its own."""
    raw = np.empty((count + 1) * LANES, np.uint16)
    skip = (-np.int64(raw.ctypes.data) % 64) // 2
    return raw[skip : skip + count * LANES].reshape(count, LANES)


@intrinsic
def sum_inputs(_: Any, inputs: Any, wiring: Any, first: Any, drive: Any, peak: Any) -> Any:
    """`drive[cell] = inputs[wiring[cell]].sum(0)` for GROUP cells from `first`, or up to the last.

    `peak` gets the largest of them in each lane. numba's own loops would keep the sums in memory.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        inputs, wiring, drive, peak = (
            context.make_array(signature.args[at])(context, builder, arguments[at]) for at in (0, 1, 3, 4)
        )
        vector = ir.VectorType(ir.IntType(16), LANES)
        sources, targets = (builder.bitcast(array.data, vector.as_pointer()) for array in (inputs, drive))
        count, fan_in = cgutils.unpack_tuple(builder, wiring.shape)
        last = builder.sub(count, count.type(1))
        cells = [builder.add(arguments[2], count.type(step)) for step in range(GROUP)]
        cells = [builder.select(builder.icmp_signed("<", cell, last), cell, last) for cell in cells]
        synapses = [builder.gep(wiring.data, [builder.mul(cell, fan_in)]) for cell in cells]
        sums = [cgutils.alloca_once_value(builder, vector(None)) for _ in cells]
        with cgutils.for_range(builder, fan_in) as loop:
            for own, total in zip(synapses, sums, strict=True):
                source = builder.zext(builder.load(builder.gep(own, [loop.index])), count.type)
                row = builder.load(builder.gep(sources, [source]), align=2)
                builder.store(builder.add(builder.load(total), row), total)
        largest = vector(None)
        for cell, total in zip(cells, map(builder.load, sums), strict=True):
            builder.store(total, builder.gep(targets, [cell]), align=2)
            largest = builder.select(builder.icmp_unsigned(">", total, largest), total, largest)
        builder.store(largest, builder.bitcast(peak.data, vector.as_pointer()), align=2)

    table = types.uint16[:, ::1]
    return types.void(table, table, types.intp, table, types.uint16[::1]), generate
