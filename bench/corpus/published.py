"""Download ONNX files that others exported and published, and make one valid set of inputs for each.

usage: python -m bench.corpus.published OUT_DIR [NAME...]
"""

import shutil
import sys
from pathlib import Path
from typing import Any

import numpy as np
from huggingface_hub import hf_hub_download

TOKENS = np.random.default_rng(0).integers(1, 100, (2, 16))
SENTENCES = {"input_ids": TOKENS, "attention_mask": np.ones_like(TOKENS), "token_type_ids": np.zeros_like(TOKENS)}
# The first and the last of a Piper voice's scales are those of its noise. Without it, two runs can be compared.
PHONEMES = {"input": TOKENS[:1], "input_lengths": np.array([16]), "scales": np.array([0, 1, 0], np.float32)}
STYLED = {"input_ids": TOKENS[:1], "style": np.full((1, 256), 0.1, np.float32), "speed": np.ones(1, np.float32)}

FILES: dict[str, tuple[str, str, dict[str, Any]]] = {
    "minilm": ("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx", SENTENCES),
    "minilm_int8": ("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx", SENTENCES),
    "piper": ("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx", PHONEMES),
    "kokoro": ("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx", STYLED),
}


def download(folder: Path, name: str) -> None:
    repository, file, feeds = FILES[name]
    folder.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(hf_hub_download(repository, file), folder / f"{name}.onnx")
    np.savez(folder / f"{name}.npz", **feeds)


if __name__ == "__main__":
    for each in sys.argv[2:] or FILES:
        download(Path(sys.argv[1]), each)
