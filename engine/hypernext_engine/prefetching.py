"""Asking the processor for memory before it is read, so that the waits for scattered rows overlap."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from hypernext_engine.arrays import CACHE_LINE
from hypernext_engine.compiled import Array, helper


@helper
def prefetch(contiguous: Array) -> None:
    first = np.int64(contiguous.ctypes.data)
    for address in range(first & -CACHE_LINE, first + contiguous.nbytes, CACHE_LINE):
        _prefetch_line(address)


@intrinsic  # type: ignore[untyped-decorator]
def _prefetch_line(_: Any, address: Any) -> Any:
    def emit(_: Any, builder: Any, __: Any, arguments: Any) -> None:
        to_read, to_keep, as_data = (cgutils.int32_t(number) for number in (0, 3, 1))
        values = builder.inttoptr(arguments[0], cgutils.voidptr_t), to_read, to_keep, as_data
        signature = ir.FunctionType(ir.VoidType(), [value.type for value in values])
        builder.call(cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0"), values)

    return types.void(address), emit
