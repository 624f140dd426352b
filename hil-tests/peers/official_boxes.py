#!/usr/bin/env python3
"""Checks `detect`, and our ONNX export in ONNX Runtime, against the official code's boxes on real photos."""

import argparse
import json
import sys
import tempfile
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import onnxruntime
import sorter
from pipeline import CONFIDENCE, NMS, Pipeline

SIDE = 416
MAX_CORNER_PX, MAX_SCORE = 1.0, 0.01

Boxes = list[dict[str, Any]]


def run_export(model: Path, photos: list[Path]) -> Boxes:
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    pipeline = Pipeline(lambda images: session.run(None, {"images": images})[0], SIDE, SIDE)
    pictures = {photo.name: np.asarray(cv2.imread(str(photo))) for photo in photos}
    return [{"image": name, **box} for name, picture in pictures.items() for box in pipeline.detect(picture)]


def agrees(what: str, found: Boxes, expected: Boxes) -> bool:
    names = [[(box["image"], box["class_id"]) for box in boxes] for boxes in (found, expected)]
    if names[0] != names[1]:
        print(f"{what}: found {names[0]}, but the official code finds {names[1]}")
        return False
    corner, score = (
        max(np.abs(np.subtract(ours[key], theirs[key])).max() for ours, theirs in zip(found, expected, strict=True))
        for key in ("box", "score")
    )
    print(f"{what}: the same {len(found)} boxes; corners within {corner:.3f} px, scores within {score:.4f}")
    return bool(corner <= MAX_CORNER_PX and score <= MAX_SCORE)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("folder", type=Path, help="holds yolox_nano.pth, images and expected.jsonl")
    parser.add_argument("--device", default="cpu")
    args = parser.parse_args()
    expected = [json.loads(line) for line in (args.folder / "expected.jsonl").read_text().splitlines()]
    photos, model = sorted((args.folder / "images").iterdir()), ["--model", args.folder / "yolox_nano.pth"]
    detect = ["detect", *model, "--conf", CONFIDENCE, "--nms", NMS, "--device", args.device, *photos]
    found = {
        f"{engine} on {args.device}": sorter.lines(args.binary, *detect, "--engine", engine)
        for engine in ("plan", "reference")
    }
    with tempfile.TemporaryDirectory() as folder:
        sorter.result(args.binary, "export", *model, "--out", Path(folder) / "model.onnx")
        found["export in ONNX Runtime"] = run_export(Path(folder) / "model.onnx", photos)
    verdicts = [agrees(what, boxes, expected) for what, boxes in found.items()]
    sys.exit(not all(verdicts))


if __name__ == "__main__":
    main()
