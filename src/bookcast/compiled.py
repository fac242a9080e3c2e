"""How event loops are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core.cgutils import get_or_insert_function, int32_t, voidptr_t
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable)
wide = cast(Callable[[Any], int], np.int64)  # in a kernel, `int` would leave a narrow integer narrow
_KERNELS: list[Any] = []


def kernel(function: Function, **options: Any) -> Function:
    """Compile on first call, keep the result on disk, and run without the GIL."""
    compiled = numba.njit(cache=True, nogil=True, error_model="numpy", **options)(function)
    _KERNELS.append(compiled)
    return cast(Function, compiled)


def has_started() -> bool:
    """Whether this process has run a kernel. The first takes about half a second, even from disk."""
    return any(compiled.signatures for compiled in _KERNELS)


def step(function: Function) -> Function:
    """A `kernel` that neither makes nor returns arrays, and so can skip numba's atomic reference counts."""
    return kernel(function, _nrt=False)


def inlined(function: Function) -> Function:
    """A step that only kernels call, and that allocates nothing.

    It compiles sooner, and spares the copying and reference counts of every array among its arguments.
    """
    options = {"forceinline": True, "no_cpython_wrapper": True, "no_cfunc_wrapper": True, "_nrt": False}
    return cast(Function, numba.njit(error_model="numpy", **options)(function))  # type: ignore[call-overload]


@intrinsic
def _prefetch(_: Any, address: Any) -> Any:
    def emit(_: Any, builder: Any, __: Any, arguments: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [voidptr_t, int32_t, int32_t, int32_t])
        to_read, to_keep, as_data = map(int32_t, (0, 3, 1))
        function = get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [builder.inttoptr(arguments[0], voidptr_t), to_read, to_keep, as_data])

    return numba.void(numba.int64), emit


@intrinsic
def _store_past_cache(_: Any, address: Any, value: Any) -> Any:
    def emit(_: Any, builder: Any, __: Any, arguments: Any) -> None:
        store = builder.store(arguments[1], builder.inttoptr(arguments[0], arguments[1].type.as_pointer()))
        store.set_metadata("nontemporal", builder.module.add_metadata([int32_t(1)]))

    return numba.void(numba.int64, numba.int64), emit


# In a kernel, starts to load the memory at an address into the cache. Any address is safe.
prefetch = cast(Callable[[int], None], _prefetch)
# In a kernel, writes an int64 at an address without first loading the memory around it. For long runs only.
store_past_cache = cast(Callable[[int, int], None], _store_past_cache)
