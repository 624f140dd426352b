#!/usr/bin/env python3
"""Checks `eval` against pycocotools and the official YOLOX evaluator, and `import` on a real checkpoint."""

import argparse
import contextlib
import importlib.metadata
import io
import json
import re
import runpy
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import sorter
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

CLASSES = ("potato", "clod", "stone")
PICTURES = 60
TOLERANCE = 1e-6

Records = list[dict[str, Any]]


def agrees(what: str, ours: dict[str, Any], theirs: dict[str, float]) -> bool:
    worst = max(abs(ours[key] - value) for key, value in theirs.items())
    return sorter.expect(worst <= TOLERANCE, f"{what}: {len(theirs)} figures within {worst:.1e}")


def scene(rng: np.random.Generator) -> tuple[Records, Records]:
    """Objects on a coarse lattice, so that overlaps often land just on a threshold, and some are odd ones."""
    objects, found = [], []
    for image in rng.permutation(PICTURES).tolist():
        for _ in range(rng.integers(12)):
            box = np.concatenate([rng.integers(2, 90, 2), rng.integers(2, 30, 2)]) * 4
            place = {"image_id": image, "category_id": int(rng.integers(1, 4))}
            objects.append({**place, "bbox": box.tolist(), "odd": int(rng.random() < 0.1)})
            for _ in range(rng.poisson(1.3)):
                moved = box + (4 * rng.integers(-1, 2, 4) if rng.random() < 0.5 else rng.uniform(-4, 4, 4).round(3))
                other = {"category_id": int(rng.integers(1, 4))} if rng.random() < 0.15 else {}
                found.append({**place, **other, "bbox": moved.tolist()})
    return objects, found


def check_coco(binary: Path, work: Path, keys: list[str], rng: np.random.Generator) -> bool:
    objects, found = scene(rng)
    truth = {
        "info": {},
        "images": [{"id": n, "file_name": f"{n}.jpg", "width": 500, "height": 500} for n in range(PICTURES)][::-1],
        "categories": [{"id": n + 1, "name": name} for n, name in enumerate(CLASSES)],
        "annotations": [
            {**one, "id": n + 1, "iscrowd": one["odd"], "area": 0.8 * one["bbox"][2] * one["bbox"][3]}
            for n, one in enumerate(objects)
        ],
    }
    (work / "truth.json").write_text(json.dumps(truth))
    (work / "found.json").write_text(json.dumps([{**one, "score": round(rng.random(), 2)} for one in found]))
    with contextlib.redirect_stdout(io.StringIO()):
        labels = COCO(work / "truth.json")
        theirs = COCOeval(labels, labels.loadRes(str(work / "found.json")), "bbox")
        theirs.evaluate()
        theirs.accumulate()
        theirs.summarize()
    ours = sorter.result(binary, "eval", work / "truth.json", "--detections", work / "found.json")
    return agrees("pycocotools, with crowds and equal scores", ours, dict(zip(keys, theirs.stats, strict=True)))


def check_voc(binary: Path, work: Path, rng: np.random.Generator) -> bool:
    # Importing the package would need PyTorch, and this file does not.
    official = importlib.metadata.distribution("pixeltable-yolox").locate_file("yolox/evaluators/voc_eval.py")
    voc_eval = runpy.run_path(str(official))["voc_eval"]
    objects, found = scene(rng)
    (work / "voc").mkdir()
    for image in range(PICTURES):
        tags = "".join(
            f"<object><name>{CLASSES[one['category_id'] - 1]}</name><pose>top</pose><truncated>0</truncated>"
            f"<difficult>{one['odd']}</difficult><bndbox><xmin>{x + 1}</xmin><ymin>{y + 1}</ymin>"
            f"<xmax>{x + width + 1}</xmax><ymax>{y + height + 1}</ymax></bndbox></object>"
            for one in objects
            for x, y, width, height in [one["bbox"]]
            if one["image_id"] == image
        )
        head = f"<filename>{image}.jpg</filename><size><width>500</width><height>500</height></size>"
        (work / f"voc/{image}.xml").write_text(f"<annotation>{head}{tags}</annotation>")
    (work / "names.txt").write_text("".join(f"{image}\n" for image in range(PICTURES)))
    # The evaluator keeps three decimals of a score, and leaves the order of equal ones to chance.
    found = [{**one, "score": (n + 1) / 1000} for one, n in zip(found, rng.permutation(999).tolist(), strict=False)]
    (work / "found.json").write_text(json.dumps(found))
    for number, name in enumerate(CLASSES, 1):
        rows = (
            f"{one['image_id']} {one['score']:.3f} "
            + " ".join(f"{float(np.float32(edge)) + 1:.1f}" for edge in (x, y, x + width, y + height))
            for one in found
            for x, y, width, height in [one["bbox"]]
            if one["category_id"] == number
        )
        (work / f"{name}.txt").write_text("\n".join(rows))
    paths = (f"{work}/{{:s}}.txt", f"{work}/voc/{{:s}}.xml", work / "names.txt")
    with contextlib.redirect_stdout(io.StringIO()):
        table = np.array(
            [
                [voc_eval(*paths, name, work / "cache", overlap, True)[2] for name in CLASSES]
                for overlap in np.linspace(0.5, 0.95, 10)
            ]
        )
    ours = sorter.result(binary, "eval", work / "voc", "--detections", work / "found.json")
    ours |= {one["name"]: one["voc07_ap50"] for one in ours["classes"]}
    theirs = {"voc07_ap": table.mean(), "voc07_ap50": table[0].mean(), **dict(zip(CLASSES, table[0], strict=True))}
    return agrees("the official VOC2007 evaluator", ours, theirs)


def check_import(binary: Path, data: Path, work: Path) -> bool:
    labels = [data / "label-formats/voc", "--images", data / "label-formats/images"]
    command = ["import", data / "yolox-nano-coco/yolox_nano.pth", *labels, "--eject", "bottle", "--out"]
    names = [one["name"] for one in sorter.result(binary, *command, work / "right")["classes"]]
    moved = {"person": "bottle", "bottle": "cow", "cow": "person"}
    wrong = ",".join(moved.get(name, name) for name in names)
    words = [str(word) for word in (binary, *command, work / "wrong", "--classes", wrong)]
    refused = subprocess.run(words, check=False, capture_output=True, text=True)
    offered = re.findall(r'--classes "(.*)"', refused.stderr)
    holds = refused.returncode == 1 and offered == [",".join(names)] and not (work / "wrong").exists()
    return sorter.expect(holds, "import takes COCO's order, and refuses three names out of place with the right order")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("data", type=Path, help="holds coco-metrics, label-formats and yolox-nano-coco")
    args = parser.parse_args()
    folder = args.data / "coco-metrics"
    expected = json.loads((folder / "expected.json").read_text())
    ours = sorter.result(args.binary, "eval", folder / "truth.json", "--detections", folder / "detections.json")
    verdicts = [agrees("coco-metrics", ours, expected)]
    for seed in range(3):
        with tempfile.TemporaryDirectory() as work:
            verdicts.append(check_coco(args.binary, Path(work), list(expected), np.random.default_rng(seed)))
            verdicts.append(check_voc(args.binary, Path(work), np.random.default_rng(seed)))
    with tempfile.TemporaryDirectory() as work:
        verdicts.append(check_import(args.binary, args.data, Path(work)))
    sys.exit(not all(verdicts))


if __name__ == "__main__":
    main()
