"""Export further architectures, kept small, with both of PyTorch's exporters, in f16 and quantised.

usage: python -m bench.corpus.more_models OUT_DIR [NAME...]
"""

import shutil
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
import timm
import torch
import torchvision
import transformers as hf
from onnxruntime import quantization
from onnxruntime.transformers.float16 import convert_float_to_float16

from bench.corpus.export_models import Case, FirstOutput, export, image, recurrent, text

TINY = {"num_hidden_layers": 2, "hidden_size": 64, "intermediate_size": 128, "num_attention_heads": 4}


class Detector(torch.nn.Module):
    """SSDlite from the image to the boxes that survive suppression."""

    def __init__(self) -> None:
        super().__init__()
        build = torchvision.models.detection.ssdlite320_mobilenet_v3_large
        self.model = build(weights_backbone=None, num_classes=3, detections_per_img=5, topk_candidates=10)
        for layer in self.modules():
            if isinstance(layer, torch.nn.BatchNorm2d):
                layer.momentum = 1.0
        with torch.no_grad():
            self.model.head(list(self.model.backbone(torch.randn(4, 3, 320, 320)).values()))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        scores: torch.Tensor = self.model([x])[0]["scores"]
        return scores


def sequence_to_sequence(model: torch.nn.Module, name: str, source: torch.Tensor, axes: dict[int, str]) -> Case:
    target = {"decoder_input_ids": torch.randint(0, 1000, (2, 7)), "decoder_attention_mask": torch.ones(2, 7).long()}
    feeds = {name: source, **target}
    dynamic = {name: axes} | {each: {0: "batch", 1: "target"} for each in target}
    return FirstOutput(model, list(feeds)), feeds, {"dynamic_axes": dynamic}


def t5() -> Case:
    config = hf.T5Config(vocab_size=1000, d_model=64, d_kv=16, d_ff=128, num_layers=2, num_heads=4, use_cache=False)
    config._attn_implementation = "eager"
    ids = torch.randint(0, 1000, (2, 16))
    return sequence_to_sequence(hf.T5Model(config), "input_ids", ids, {0: "batch", 1: "seq"})


def whisper() -> Case:
    config = hf.WhisperConfig(d_model=48, encoder_layers=2, decoder_layers=2, max_source_positions=50, use_cache=False)
    return sequence_to_sequence(hf.WhisperModel(config), "input_features", torch.randn(2, 80, 100), {0: "batch"})


def deberta() -> Case:
    relative = {"relative_attention": True, "pos_att_type": ["p2c", "c2p"], "position_buckets": 32}
    return text(hf.DebertaV2Model, hf.DebertaV2Config(vocab_size=1000, **relative, **TINY))


ARCHITECTURES: dict[str, Callable[[], Case]] = {
    "swin": lambda: image(torchvision.models.SwinTransformer([4, 4], 24, [2, 2], [2, 4], [7, 7]), 56),
    "deberta": deberta,
    "t5": t5,
    "whisper": whisper,
    "shufflenet": lambda: image(torchvision.models.shufflenet_v2_x0_5(), 64),
    "gpt2": lambda: text(hf.GPT2Model, hf.GPT2Config(vocab_size=1000, n_embd=64, n_layer=2, n_head=4)),
    "convnext": lambda: image(timm.create_model("convnext_atto", depths=(1, 1, 2, 1)), 64),
    "mobilevit": lambda: image(timm.create_model("mobilevit_xxs"), 64),
}


def with_options(case: Callable[[], Case], **more: object) -> Callable[[], Case]:
    def build() -> Case:
        model, feeds, options = case()
        return model, feeds, options | more

    return build


def with_dynamo(case: Callable[[], Case]) -> Callable[[], Case]:
    return with_options(case, dynamo=True, optimize=False, external_data=False)


CASES: dict[str, Callable[[], Case]] = {
    **{name: with_options(case, opset_version=17) for name, case in ARCHITECTURES.items()},
    **{f"{name}_dynamo": with_dynamo(case) for name, case in ARCHITECTURES.items()},
    "ssdlite": lambda: (Detector(), {"x": torch.rand(3, 320, 320)}, {"opset_version": 13}),
    "gru": lambda: recurrent(torch.nn.GRU, 2, opset_version=11),
}


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, model: Path) -> None:
        self.feeds = [dict(np.load(model.with_suffix(".npz")))]

    def get_next(self) -> dict[str, np.ndarray] | None:
        return self.feeds.pop() if self.feeds else None


def to_half(source: Path, target: Path) -> None:
    model = convert_float_to_float16(onnx.load(source), keep_io_types=True)
    quantization.onnx_model.ONNXModel(model).save_model_to_file(str(target))  # sorts the Casts that were added


CONVERSIONS: dict[str, tuple[str, Callable[[Path, Path], object]]] = {
    "shufflenet_f16": ("shufflenet", to_half),
    "whisper_f16": ("whisper", to_half),
    "shufflenet_qdq": ("shufflenet", lambda old, new: quantization.quantize_static(old, new, Calibration(old))),
    "gpt2_int8": ("gpt2", quantization.quantize_dynamic),
}


def export_one(folder: Path, name: str) -> None:
    if name in CASES:
        return export(folder, CASES, [name])
    source, convert = CONVERSIONS[name]
    if not (folder / f"{source}.npz").exists():
        export(folder, CASES, [source])
    convert(folder / f"{source}.onnx", folder / f"{name}.onnx")
    shutil.copy(folder / f"{source}.npz", folder / f"{name}.npz")


if __name__ == "__main__":
    for each in sys.argv[2:] or [*CASES, *CONVERSIONS]:
        export_one(Path(sys.argv[1]), each)
