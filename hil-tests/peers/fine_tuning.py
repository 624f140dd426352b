#!/usr/bin/env python3
"""Trains YOLOX-Nano on real conveyor frames, from COCO and from scratch; pycocotools and `eval` both score it."""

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
# Epochs, and the least AP and AP50. From COCO, those are the official code's 0.51 and 0.86 less a seed's noise.
TRIALS = {"coco": (20, 0.49, 0.84), "scratch": (40, 0.0, 0.8)}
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


def agrees_with_pycocotools(binary: Path, dataset: Path, model: Path, own: dict[str, Any]) -> bool:
    names = (dataset / "ImageSets/Main/val.txt").read_text().split()
    pictures = [dataset / f"JPEGImages/{name}.jpg" for name in names]
    found = sorter.lines(binary, "detect", "--model", model, "--conf", 0.001, "--nms", 1, *pictures)
    truth = [label for name in names for label in labels(dataset, name)]
    with contextlib.redirect_stdout(io.StringIO()):
        judge = COCOeval(*(coco(names, ["closed", "open"], boxes) for boxes in (truth, suppressed(found))), "bbox")
        judge.evaluate()
        judge.accumulate()
        judge.summarize()
    ap, ap50 = judge.stats[:2]
    print(f"eval: AP {own['ap']:.3f}, AP50 {own['ap50']:.3f}; pycocotools on detect: AP {ap:.3f}, AP50 {ap50:.3f}")
    return bool(max(abs(ap50 - own["ap50"]), abs(ap - own["ap"])) <= MOST_GAP)


def passes(binary: Path, data: Path, start: str, model: Path) -> bool:
    dataset, (epochs, least_ap, least_ap50) = data / "pistachio-belt", TRIALS[start]
    recipe = ["--arch", "yolox-nano", "--size", "512x288", "--batch", 8, "--epochs", epochs, "--eject", "closed"]
    init = ["--init", data / "yolox-nano-coco/yolox_nano.pth"] if start == "coco" else []
    trained = sorter.result(binary, "train", dataset, *recipe, *init, "--out", model)
    last, own = trained["last_val"], sorter.result(binary, "eval", dataset, "--model", model)
    print(f"from {start}: {trained['seconds']:.0f} s; kept epoch {trained['kept_epoch']} of {epochs}")
    print(f"last epoch: AP {last['ap']:.3f}, AP50 {last['ap50']:.3f}")
    # The kept epoch was chosen on these very pictures, so the last must pass as well.
    is_good = all(score["ap"] >= least_ap and score["ap50"] >= least_ap50 for score in (own, last))
    return agrees_with_pycocotools(binary, dataset, model, own) and is_good


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("data", type=Path, help="holds pistachio-belt and yolox-nano-coco")
    parser.add_argument("--only", choices=TRIALS, help="run this trial alone")
    parser.add_argument("--keep", type=Path, help="leave the models and their curves in this folder")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        starts, out = [args.only] if args.only else list(TRIALS), args.keep or Path(folder)
        failed = [start for start in starts if not passes(args.binary, args.data, start, out / start)]
    sys.exit(f"failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
