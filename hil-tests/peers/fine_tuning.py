#!/usr/bin/env python3
"""Fine-tunes the official YOLOX-Nano on real conveyor frames, and scores it with pycocotools as well as with `eval`."""

import argparse
import contextlib
import io
import sys
import tempfile
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import cv2
import numpy as np
import sorter
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

FRAME = (535, 300)
LEAST_AP50 = 0.82
MOST_GAP = 1e-4


def coco(names: list[str], classes: list[str], boxes: list[dict[str, Any]]) -> COCO:
    annotations = []
    for number, box in enumerate(boxes, 1):
        x0, y0, x1, y1 = box["box"]
        place = {"image_id": names.index(Path(box["image"]).stem), "category_id": classes.index(box["class"])}
        shape = {"bbox": [x0, y0, x1 - x0, y1 - y0], "area": (x1 - x0) * (y1 - y0), "iscrowd": 0}
        annotations.append({"id": number, "score": box.get("score"), **place, **shape})
    whole = COCO()
    images, categories = ([{"id": n} for n in range(len(items))] for items in (names, classes))
    whole.dataset = {"images": images, "categories": categories, "annotations": annotations}
    whole.createIndex()
    return whole


def labels(dataset: Path, name: str) -> list[dict[str, Any]]:
    found = []
    for item in ElementTree.parse(dataset / f"Annotations/{name}.xml").iter("object"):
        x0, y0, x1, y1 = (float(item.findtext(f"bndbox/{tag}", "")) for tag in ("xmin", "ymin", "xmax", "ymax"))
        found.append({"image": f"{name}.jpg", "class": item.findtext("name"), "box": [x0 - 1, y0 - 1, x1, y1]})
    return found


def suppressed(found: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Suppression inside each class of each picture, as average precision expects; then boxes are cut to the frame."""
    groups: dict[tuple[str, str], int] = {}
    ids = [groups.setdefault((box["image"], box["class"]), len(groups)) for box in found]
    rectangles = [(x0, y0, x1 - x0, y1 - y0) for x0, y0, x1, y1 in (box["box"] for box in found)]
    kept = cv2.dnn.NMSBoxesBatched(rectangles, [box["score"] for box in found], ids, 0, 0.65)
    return [{**found[n], "box": np.clip(found[n]["box"], 0, FRAME * 2).tolist()} for n in kept]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("data", type=Path, help="holds pistachio-belt and yolox-nano-coco")
    parser.add_argument("--model", type=Path, help="score this model and train none")
    args = parser.parse_args()
    dataset = args.data / "pistachio-belt"
    names = (dataset / "ImageSets/Main/val.txt").read_text().split()
    with tempfile.TemporaryDirectory() as folder:
        model = args.model or Path(folder) / "model"
        if not args.model:
            recipe = ["--arch", "yolox-nano", "--size", "512x288", "--batch", 8, "--epochs", 20, "--eject", "closed"]
            start = args.data / "yolox-nano-coco/yolox_nano.pth"
            trained = sorter.result(args.binary, "train", dataset, *recipe, "--init", start, "--out", model)
            print(f"trained in {trained['seconds']:.0f} s")
        own = sorter.result(args.binary, "eval", dataset, "--model", model)
        pictures = [dataset / f"JPEGImages/{name}.jpg" for name in names]
        found = sorter.lines(args.binary, "detect", "--model", model, "--conf", 0.001, "--nms", 1, *pictures)
    truth = [label for name in names for label in labels(dataset, name)]
    with contextlib.redirect_stdout(io.StringIO()):
        judge = COCOeval(*(coco(names, ["closed", "open"], boxes) for boxes in (truth, suppressed(found))), "bbox")
        judge.evaluate()
        judge.accumulate()
        judge.summarize()
    ap, ap50 = judge.stats[:2]
    print(f"eval: AP {own['ap']:.3f}, AP50 {own['ap50']:.3f}; pycocotools on detect: AP {ap:.3f}, AP50 {ap50:.3f}")
    sys.exit(bool(min(ap50, own["ap50"]) < LEAST_AP50 or max(abs(ap50 - own["ap50"]), abs(ap - own["ap"])) > MOST_GAP))


if __name__ == "__main__":
    main()
