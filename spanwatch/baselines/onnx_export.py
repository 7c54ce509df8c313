"""A YOLO model as ONNX, for use on the drone."""

from __future__ import annotations

import json
import logging
import warnings
from pathlib import Path

from spanwatch.errors import SpanwatchError
from spanwatch.files import StrPath, writable_folder, write_file
from spanwatch.model_file import Model, model_path, read_model
from spanwatch.networks import require_deep


def export_onnx(model: StrPath, out: StrPath) -> Path:
    """What `spanwatch export MODEL --format onnx` does. Returns the file that was written."""
    stored, path = read_model(model), Path(out)
    if stored.header.recipe.detector != "yolo":
        raise SpanwatchError(f"Only YOLO models export to ONNX, and {model} is not one.")
    if path.is_dir():
        path /= f"{model_path(model).stem}.onnx"
    if path.exists() and path.suffix.lower() != ".onnx":
        raise SpanwatchError(f"{path} exists and is not an .onnx file; give --out a new name.")
    require_deep("ONNX export", ("torch", "torchvision", "timm", "onnx", "onnxscript"))
    writable_folder(path.parent)
    write_file(path, _onnx_bytes(stored))
    return path


def _onnx_bytes(model: Model) -> bytes:
    import torch

    from spanwatch.baselines.building import network_classes, stored_network

    header, size = model.header, torch.export.Dim.DYNAMIC
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # they are about torch's own insides
        program = torch.onnx.export(
            stored_network(model),
            (torch.zeros(2, 3, 96, 128),),
            input_names=["images"],
            output_names=["boxes", "chances"],
            dynamic_shapes=({0: size, 2: size, 3: size},),
            verbose=False,
        )
    facts = header.recipe.model_dump(include={"side", "preprocess", "nms_iou"})
    facts |= {"classes": network_classes(model), "threshold": header.threshold}
    program.model.metadata_props["spanwatch"] = json.dumps(facts)
    for node in program.model.graph:  # they hold stack traces, with this computer's paths
        node.metadata_props.clear()
    return bytes(program.model_proto.SerializeToString())
