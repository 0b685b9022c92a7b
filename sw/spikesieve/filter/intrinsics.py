"""What the kernels need and numba lacks: unaligned access to records, and vector compares.

The vectors are LLVM's portable ones, so they become SSE, AVX2, AVX-512 or NEON as the CPU allows.
Numba's disk cache doesn't watch this file: after a change here, touch `kernel.py`.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

I32, I64 = ir.IntType(32), ir.IntType(64)


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any, to: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), to.as_pointer())


def _splat(builder: Any, value: Any, vector: Any) -> Any:
    first = builder.insert_element(vector(ir.Undefined), value, I32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(I32, vector.count)(None))


@intrinsic(prefer_literal=True)
def load(_: Any, data: Any, at: Any, bits: Any) -> Any:
    """The integer at `data[at]`. `bits` is a constant, negative for a signed integer."""

    def build(context: Any, builder: Any, _: Any, values: Any) -> Any:
        field = ir.IntType(abs(bits.literal_value))
        value = builder.load(_address(context, builder, data, *values[:2], field), align=1)
        return (builder.sext if bits.literal_value < 0 else builder.zext)(value, I64)

    return types.int64(data, types.int64, bits), build


@intrinsic(prefer_literal=True)
def copy(_: Any, target: Any, to: Any, source: Any, at: Any, size: Any) -> Any:
    """Copy a constant number of bytes from `source[at]` to `target[to]`."""

    def build(context: Any, builder: Any, _: Any, values: Any) -> None:
        record = ir.VectorType(ir.IntType(8), size.literal_value)
        value = builder.load(_address(context, builder, source, *values[2:4], record), align=1)
        builder.store(value, _address(context, builder, target, *values[:2], record), align=1)

    return types.void(target, types.int64, source, types.int64, size), build


@intrinsic(prefer_literal=True)
def support(_: Any, stamps: Any, centre: Any, pitch: Any, oldest: Any, radius: Any) -> Any:
    """How many stamps in the square around `centre`, itself aside, are at least `oldest`.

    Each row is one vector, which reads fewer than 2·radius stamps past the square.
    """

    def build(context: Any, builder: Any, _: Any, values: Any) -> Any:
        array, centre, pitch, oldest = values[:4]
        reach = radius.literal_value
        lanes = 1 << (2 * reach).bit_length()
        vector, flags = ir.VectorType(I32, lanes), ir.IntType(lanes)
        limit = _splat(builder, builder.trunc(oldest, I32), vector)
        total = I64(0)
        for dy in range(-reach, reach + 1):
            left = builder.add(centre, builder.sub(builder.mul(pitch, I64(dy)), I64(reach)))
            row = builder.load(_address(context, builder, stamps, array, left, vector), align=4)
            recent = builder.bitcast(builder.icmp_signed(">=", row, limit), flags)
            wanted = (1 << 2 * reach + 1) - 1 - (1 << reach if dy == 0 else 0)
            recent = builder.and_(builder.zext(recent, I64), I64(wanted))
            total = builder.add(total, builder.ctpop(recent))
        return total

    return types.int64(stamps, types.int64, types.int64, types.int64, radius), build
