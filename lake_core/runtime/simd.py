"""Steps for kernels that numba has no words for. LLVM gives each processor its own instructions for them.

None checks bounds. Numbers are read from bytes in little-endian order.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic

LANES = 16
_I8, _I32, _I64 = ir.IntType(8), ir.IntType(32), ir.IntType(64)
_BYTES, _FLOATS = ir.VectorType(_I8, LANES), ir.VectorType(ir.FloatType(), LANES)


def _step(result: types.Type) -> Callable[[Callable[..., Any]], Any]:
    """Of an array, a place in it and one more value. `build` gets the place's address, and an array's address."""

    def declare(build: Callable[..., Any]) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            array, at, other = (
                context.make_array(kind)(context, builder, value).data
                if isinstance(kind, types.Array)
                else context.cast(builder, value, kind, types.int64)
                for kind, value in zip(signature.args, arguments, strict=True)
            )
            made = build(builder, builder.gep(array, [at]), other)
            return context.get_dummy_value() if result == types.void else made

        return intrinsic(lambda context, array, at, other: (result(array, at, other), generate))

    return declare


def _load(builder: Any, address: Any, kind: Any) -> Any:
    return builder.load(builder.bitcast(address, kind.as_pointer()), align=1)


@_step(types.uint64)
def first_bytes(builder: Any, address: Any, count: Any) -> Any:
    """`first_bytes(data, at, count)`: up to 8 bytes as a number, and 0 for a count below 1. It reads all 8."""
    ones = builder.sub(builder.shl(_I64(1), builder.mul(count, _I64(8))), _I64(1))
    mask = builder.select(builder.icmp_signed(">", count, _I64(7)), _I64(-1), ones)
    mask = builder.select(builder.icmp_signed("<", count, _I64(1)), _I64(0), mask)
    return builder.and_(_load(builder, address, _I64), mask)


def _leading(builder: Any, values: Any, low: int, high: int, most: Any) -> Any:
    others = builder.icmp_unsigned(">", builder.sub(values, _BYTES([low] * LANES)), _BYTES([high - low] * LANES))
    count = builder.zext(builder.cttz(builder.bitcast(others, ir.IntType(LANES)), ir.IntType(1)(0)), _I64)
    return builder.select(builder.icmp_signed("<", count, most), count, most)


@_step(types.int64)
def leading_letters(builder: Any, address: Any, most: Any) -> Any:
    """`leading_letters(data, at, most)`: how many ASCII letters begin the 16 bytes there."""
    return _leading(builder, builder.or_(_load(builder, address, _BYTES), _BYTES([0x20] * LANES)), 0x61, 0x7A, most)


@_step(types.int64)
def leading_printable(builder: Any, address: Any, most: Any) -> Any:
    """The same for all of ASCII but its controls."""
    return _leading(builder, _load(builder, address, _BYTES), 0x20, 0x7E, most)


@_step(types.void)
def add_to(builder: Any, address: Any, total: Any) -> None:
    """`add_to(floats, at, total)`: add the 16 values there to those of `total`."""
    added = builder.fadd(_load(builder, total, _FLOATS), _load(builder, address, _FLOATS))
    builder.store(added, builder.bitcast(total, _FLOATS.as_pointer()), align=1)


@_step(types.void)
def prefetch(builder: Any, address: Any, _: Any) -> None:
    """`prefetch(array, at, 0)`: begin to bring that place into the cache."""
    kind = ir.FunctionType(ir.VoidType(), [_I8.as_pointer(), _I32, _I32, _I32])
    function = get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(function, [builder.bitcast(address, _I8.as_pointer()), _I32(0), _I32(3), _I32(1)])
