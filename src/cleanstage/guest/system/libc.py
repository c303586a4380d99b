"""Functions of the C library that Python does not wrap."""

# The `ctypes` package takes three times as long to import as its C half.
import _ctypes


def call(function: str, *arguments: int | bytes) -> int:
    """Numbers go in and come out as a C `int`. Bytes are passed by their address."""
    address = _ctypes.dlsym(_ctypes.dlopen(None), function)  # type: ignore[arg-type]
    return int(_ctypes.call_function(address, arguments))
