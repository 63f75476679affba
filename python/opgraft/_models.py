"""The forms in which a model may be passed."""

import os
from typing import Protocol, runtime_checkable

from opgraft._rules import Path


@runtime_checkable
class Proto(Protocol):
    """An `onnx.ModelProto`, without importing onnx."""

    def SerializeToString(self) -> bytes: ...

    def ParseFromString(self, serialized: bytes, /) -> int: ...


Model = Path | bytes | bytearray | memoryview | Proto


def source_of(model: Model) -> Path | bytes:
    if isinstance(model, str | os.PathLike | bytes):
        return model
    if isinstance(model, bytearray | memoryview):
        return bytes(model)
    if isinstance(model, Proto):
        return model.SerializeToString()
    raise TypeError(f"a model is a path, bytes or an onnx.ModelProto, not a {type(model).__name__}")
