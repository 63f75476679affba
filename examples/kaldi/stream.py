"""Streams an utterance through a converted Kaldi model, one frame per call.

opgraft apply examples/kaldi/recurrent.txt -r std/kaldi/streaming -o stream.onnx
python examples/kaldi/stream.py stream.onnx
"""

import sys
from collections.abc import Iterable, Iterator

import numpy as np
import onnxruntime as ort
from numpy.typing import NDArray

Frame = NDArray[np.float32]


def padded(frames: Iterable[Frame], left: int, right: int) -> Iterator[Frame]:
    """With copies of the first and the last frame around them, as Kaldi pads an utterance."""
    last = None
    for frame in frames:
        yield from [frame] * (left + 1 if last is None else 1)
        last = frame
    if last is not None:
        yield from [last] * right


def stream(session: ort.InferenceSession, frames: Iterable[Frame], ivector: Frame | None = None) -> Iterator[Frame]:
    """One output for each frame, `right_context` frames late. All are [batch, dim], with a row for each stream."""
    metadata = session.get_modelmeta().custom_metadata_map
    left, right = int(metadata["left_context"]), int(metadata["right_context"])
    widths = {each.name: each.shape[1] for each in session.get_inputs() if each.name not in ("input", "ivector")}
    feeds = {} if ivector is None else {"ivector": ivector}
    for call, frame in enumerate(padded(frames, left, right)):
        if call == 0:
            feeds |= {name: np.zeros((len(frame), width), np.float32) for name, width in widths.items()}
        output, *states = session.run(["output", *(f"{name}.next" for name in widths)], feeds | {"input": frame})
        feeds |= zip(widths, states)
        if call >= left + right:
            yield output


def main() -> None:
    session = ort.InferenceSession(sys.argv[1])
    widths = {each.name: each.shape[1] for each in session.get_inputs()}
    features = np.random.default_rng(0).standard_normal((5, 1, widths["input"]), np.float32)
    ivector = np.zeros((1, widths["ivector"]), np.float32) if "ivector" in widths else None
    for t, output in enumerate(stream(session, features, ivector)):
        print(f"frame {t}: {output[0].round(3)}")


if __name__ == "__main__":
    main()
