"""What a rule's Python functions take and give. numpy is imported only for them, since that takes longer than a run."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NoReturn


class NotKnown(Exception):
    """From a rule's function: the answer is not known before the model runs. The rule does not fire."""


@dataclass(frozen=True)
class Value:
    """An argument that is not a constant. An open dim is its name, or "?". Using it as an array raises `NotKnown`."""

    name: str
    dtype: str
    shape: list[int | str] | None

    def __array__(self, dtype: object = None, copy: object = None) -> NoReturn:
        raise NotKnown


def array(data: bytes, dtype: str, shape: Sequence[int]) -> Any:
    import numpy as np

    return np.frombuffer(data, dtype).reshape(shape)


def string_array(strings: Sequence[str], shape: Sequence[int]) -> Any:
    import numpy as np

    return np.array(strings, object).reshape(shape)


def plain(result: Any) -> object:
    """The result in the few types that `_core` takes."""
    if result is None or type(result) in (bool, float, str):
        return result
    if isinstance(result, list | tuple):
        return [plain(item) for item in result]
    if isinstance(result, int):
        if not -(2**63) <= result < 2**63:
            raise OverflowError(f"{result} does not fit a rule's integers, which have 64 bits")
        return operator.index(result)
    import numpy as np

    if isinstance(result, np.generic):
        return plain(result.item())
    if isinstance(result, np.ndarray):
        return result.dtype.name, result.shape, result.astype(result.dtype.newbyteorder("<"), copy=False).tobytes()
    raise TypeError(f"a rule's function cannot return a {type(result).__name__}")
