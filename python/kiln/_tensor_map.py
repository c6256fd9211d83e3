"""Descriptors for the Tensor Memory Accelerator."""

from collections.abc import Sequence
from typing import Any

from kiln import _native
from kiln._errors import UsageError

# The driver's number for each type, and its size. A copy does not care for the sign.
_ELEMENTS = {
    **dict.fromkeys(("uint8", "int8", "bool", "float8_e4m3fn", "float8_e5m2"), (0, 1)),
    **dict.fromkeys(("uint16", "int16"), (1, 2)),
    "uint32": (2, 4),
    "int32": (3, 4),
    "uint64": (4, 8),
    "int64": (5, 8),
    "float16": (6, 2),
    "float32": (7, 4),
    "float64": (8, 8),
    "bfloat16": (9, 2),
    "float32_ftz": (10, 4),
    "tfloat32": (11, 4),
    "tfloat32_ftz": (12, 4),
}


class TensorMap(bytes):
    """The bytes of a CUtensorMap, to pass by value. It keeps its array alive.

    A launch takes its stream from that array's library, as if the array were the argument.
    """

    _array: object
    _exports: list[object]


def tensor_map(
    array: Any,
    box: Sequence[int],
    *,
    shape: Sequence[int] | None = None,
    dtype: object = None,
    strides: Sequence[int] | None = None,
    steps: Sequence[int] = (),
    swizzle: int = 0,
    l2_promotion: int = 0,
    fill_with_nan: bool = False,
) -> TensorMap:
    """Describes tiles of `box` elements. Each list has the outermost dimension first, as in NumPy.

    `shape`, `dtype` and `strides` (in bytes) default to the array's own. An address or a `Memory`
    needs the first two. Another `shape` for a dense array is dense too.
    `swizzle` and `l2_promotion` are in bytes, and 0 stands for none.
    """
    dtype = getattr(array, "dtype", None) if dtype is None else dtype
    name = str(getattr(dtype, "__name__", dtype)).removeprefix("torch.")
    if name not in _ELEMENTS:
        raise UsageError(f"a tensor map needs a dtype among {', '.join(_ELEMENTS)}, not {name}")
    element, size = _ELEMENTS[name]
    if shape is None:
        if not hasattr(array, "shape"):
            raise UsageError("a tensor map of an address or a Memory needs a shape")
        shape = array.shape
    if strides is None:
        strides = _strides_unless_dense(array, size)
    if strides is not None and (len(strides) != len(shape) or list(strides[-1:]) != [size]):
        raise UsageError(
            f"a tensor map needs a stride for each dimension, the last of {size} bytes, "
            f"not {tuple(strides)}"
        )
    encoded, exports = _native.encode_tensor_map(
        array,
        element,
        _innermost_first("shape", shape, 64),
        _innermost_first("box", box, 32),
        _innermost_first("strides", () if strides is None else strides[:-1], 64),
        _innermost_first("steps", steps, 32),
        _index_of("swizzle", swizzle, (0, 32, 64, 128)),
        _index_of("l2_promotion", l2_promotion, (0, 64, 128, 256)),
        bool(fill_with_nan),
    )
    result = TensorMap(encoded)
    result._array, result._exports = array, exports
    return result


def _strides_unless_dense(array: Any, default_size: int) -> Sequence[int] | None:
    strides = _strides_of(array)
    if strides is None or not hasattr(array, "shape"):
        return strides
    size = getattr(getattr(array, "dtype", None), "itemsize", default_size)
    return None if _is_dense(array.shape, strides, size) else strides


def _strides_of(array: Any) -> Sequence[int] | None:
    """In bytes. None for an address, and where the array's library says that it is dense."""
    if hasattr(array, "element_size"):  # torch counts them in elements.
        return [stride * array.element_size() for stride in array.stride()]
    if hasattr(array, "__cuda_array_interface__"):
        strides: Sequence[int] | None = array.__cuda_array_interface__.get("strides")
        return strides
    return _native.strides_by_dlpack(array) if hasattr(array, "__dlpack_device__") else None


def _is_dense(shape: Sequence[int], strides: Sequence[int], element_size: int) -> bool:
    expected = element_size
    for extent, stride in zip(reversed(shape), reversed(strides), strict=True):
        if extent != 1 and stride != expected:
            return False
        expected *= extent
    return True


def _innermost_first(name: str, numbers: Sequence[int], bits: int) -> list[int]:
    if not all(hasattr(number, "__index__") and 0 <= number < 2**bits for number in numbers):
        raise UsageError(f"the {name} of a tensor map holds sizes, not {tuple(numbers)}")
    return [int(number) for number in reversed(numbers)]


def _index_of(name: str, value: int, choices: tuple[int, ...]) -> int:
    if value not in choices:
        raise UsageError(f"{name} is one of {choices}, not {value!r}")
    return choices.index(value)
