"""What the kernels need and numba lacks: unaligned access to records, and rows as vectors.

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


def _rows(context: Any, builder: Any, kind: Any, values: Any, reach: int, vector: Any) -> list[Any]:
    """The address of each row in the square around a cell."""
    stamps, centre, pitch = values[:3]
    steps = (
        builder.sub(builder.mul(pitch, I64(dy)), I64(reach)) for dy in range(-reach, reach + 1)
    )
    return [
        _address(context, builder, kind, stamps, builder.add(centre, step), vector)
        for step in steps
    ]


def _splat(builder: Any, value: Any, vector: Any) -> Any:
    first = builder.insert_element(vector(ir.Undefined), builder.trunc(value, I32), I32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(I32, vector.count)(None))


@intrinsic(prefer_literal=True)
def load(_: Any, data: Any, at: Any, bits: Any) -> Any:
    """The integer at `data[at]`. `bits` is a constant, negative for a signed integer."""

    def build(context: Any, builder: Any, _: Any, values: Any) -> Any:
        field = ir.IntType(abs(bits.literal_value))
        value = builder.load(_address(context, builder, data, values[0], values[1], field), align=1)
        return (builder.sext if bits.literal_value < 0 else builder.zext)(value, I64)

    return types.int64(data, types.int64, bits), build


@intrinsic(prefer_literal=True)
def copy(_: Any, target: Any, to: Any, source: Any, at: Any, size: Any) -> Any:
    """Copy a constant number of bytes from `source[at]` to `target[to]`."""

    def build(context: Any, builder: Any, _: Any, values: Any) -> None:
        record = ir.VectorType(ir.IntType(8), size.literal_value)
        value = builder.load(
            _address(context, builder, source, values[2], values[3], record), align=1
        )
        builder.store(
            value, _address(context, builder, target, values[0], values[1], record), align=1
        )

    return types.void(target, types.int64, source, types.int64, size), build


@intrinsic(prefer_literal=True)
def support(_: Any, stamps: Any, centre: Any, pitch: Any, oldest: Any, radius: Any) -> Any:
    """How many stamps in the square around `centre`, itself aside, are at least `oldest`.

    Each row is one vector, which reads fewer than 2·radius stamps past the square.
    """

    def build(context: Any, builder: Any, _: Any, values: Any) -> Any:
        reach = radius.literal_value
        lanes = 1 << (2 * reach).bit_length()
        vector = ir.VectorType(I32, lanes)
        too_old = _splat(builder, builder.sub(values[3], I64(1)), vector)
        total = vector(None)
        for n, row in enumerate(_rows(context, builder, stamps, values, reach, vector)):
            # The sign of a difference, since a compare would leave the vector unit for each row.
            recent = builder.lshr(
                builder.sub(too_old, builder.load(row, align=4)), vector([31] * lanes)
            )
            if n == reach:
                recent = builder.and_(recent, vector([int(lane != reach) for lane in range(lanes)]))
            total = builder.add(total, recent)
        total = builder.and_(total, vector([-(lane <= 2 * reach) for lane in range(lanes)]))
        add = builder.module.declare_intrinsic(
            f"llvm.vector.reduce.add.v{lanes}i32", (), ir.FunctionType(I32, [vector])
        )
        return builder.zext(builder.call(add, [total]), I64)

    return types.int64(stamps, types.int64, types.int64, types.int64, radius), build


@intrinsic(prefer_literal=True)
def fill(_: Any, stamps: Any, centre: Any, pitch: Any, stamp: Any, radius: Any) -> Any:
    """Set every stamp in the square around `centre`, but not its own."""

    def build(context: Any, builder: Any, _: Any, values: Any) -> None:
        reach = radius.literal_value
        for n, row in enumerate(_rows(context, builder, stamps, values, reach, I32)):
            runs = [(0, reach), (reach + 1, reach)] if n == reach else [(0, 2 * reach + 1)]
            for start, length in runs:
                vector = ir.VectorType(I32, length)
                run = builder.bitcast(builder.gep(row, [I64(start)]), vector.as_pointer())
                builder.store(_splat(builder, values[3], vector), run, align=4)

    return types.void(stamps, types.int64, types.int64, types.int64, radius), build
