#!/usr/bin/env python3
"""Checks the label formats against globox's reading of them, and times `dataset check` beside it and pycocotools."""

import argparse
import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import cv2
import numpy as np
import sorter
from globox import AnnotationSet

FORMATS = ("voc", "coco", "yolo", "labelme", "cvat")
BOXES, MAX_CHECK_S, MAX_GROWTH = 273, 5.0, 2.0
# For each picture and class, its boxes' edges.
Boxes = dict[tuple[str, str], list[tuple[float, ...]]]


def peer_reading(form: str, labels: Path, pictures: Path, names: list[str]) -> AnnotationSet:
    if form == "yolo":
        read = AnnotationSet.from_yolo_v5(labels, image_folder=pictures)
        return read.map_labels({str(index): name for index, name in enumerate(names)})
    return getattr(AnnotationSet, "from_pascal_voc" if form == "voc" else f"from_{form}")(labels)


def written(form: str, folder: Path) -> tuple[Path, Path, list[str]]:
    """The labels, pictures and class names of a set that `dataset convert` wrote."""
    labels = {"voc": "Annotations", "coco": "annotations/instances_train.json", "yolo": "labels/train"}
    labels |= {"labelme": "train", "cvat": "annotations.xml"}
    names = json.loads((folder / "data.yaml").read_text().split("names:")[1]) if form == "yolo" else []
    return folder / labels[form], folder / "images/train", names


def edges(form: str, read: AnnotationSet) -> Boxes:
    # globox takes VOC's corners as they stand, where VOC counts pixels from 1.
    first = 1 if form == "voc" else 0
    boxes: Boxes = {}
    for picture in read:
        for box in picture.boxes:
            corners = (box.xmin - first, box.ymin - first, box.xmax, box.ymax)
            boxes.setdefault((Path(picture.image_id).stem, box.label), []).append(corners)
    return boxes


def furthest_px(ours: Boxes, theirs: Boxes) -> float:
    if {key: len(boxes) for key, boxes in ours.items()} != {key: len(boxes) for key, boxes in theirs.items()}:
        return np.inf
    gaps = [np.abs(np.array(ours[key])[:, None] - np.array(theirs[key])).max(axis=2) for key in ours]
    return max(max(gap.min(axis=0).max(), gap.min(axis=1).max()) for gap in gaps)


def agreement(binary: Path, folder: Path, work: Path) -> bool:
    files = {"coco": "coco/instances_default.json", "cvat": "cvat/annotations.xml", "yolo": "yolo/obj_train_data"}
    names = (folder / "yolo/obj.names").read_text().split()
    given = {f: edges(f, peer_reading(f, folder / files.get(f, f), folder / "images", names)) for f in FORMATS}
    classes = Counter(name for (_, name), boxes in given["coco"].items() for _ in boxes)
    passed = classes.total() == BOXES
    for source in FORMATS:
        checked = sorter.result(binary, "dataset", "check", folder / source, "--images", folder / "images")
        counts_agree = (checked["images"], checked["boxes"], checked["classes"]) == (100, BOXES, classes)
        own, common = 0.0, 0.0
        for target in FORMATS:
            there, back = work / f"{source}-{target}", work / f"{source}-{target}-back"
            sorter.result(binary, "dataset", "convert", folder / source, "--to", target, "--out", there)
            sorter.result(binary, "dataset", "convert", there, "--to", source, "--out", back)
            for form, out in ((target, there), (source, back)):
                ours = edges(form, peer_reading(form, *written(form, out)))
                own, common = max(own, furthest_px(ours, given[source])), max(common, furthest_px(ours, given["coco"]))
        print(
            f"{source}: {checked['boxes']} boxes; through every format and back, within {own:.3f} px of globox's"
            f" reading and {common:.3f} px of the COCO form"
        )
        passed &= counts_agree and own <= 0.01 and common <= 1.001
    return names_all_damage(binary, work / "coco-voc") and passed


def names_all_damage(binary: Path, voc: Path) -> bool:
    labels, pictures = sorted((voc / "Annotations").iterdir()), sorted((voc / "JPEGImages").iterdir())
    for cut in (labels[0], pictures[1]):
        cut.write_bytes(cut.read_bytes()[:-30])
    pictures[2].unlink()
    checked = subprocess.run([binary, "dataset", "check", voc, "--json"], capture_output=True, check=False)
    named = {Path(error["file"]) for error in json.loads(checked.stdout)["errors"]}
    print(f"three files damaged: {len(named)} named, exit status {checked.returncode}")
    return checked.returncode == 1 and named == {labels[0], pictures[1], labels[2]}


def large_sets(binary: Path, count: int, work: Path) -> dict[str, Path]:
    """Each format, at the paper's picture size. To spare the disk, the pictures are links to fifty painted ones."""
    painted, blank = work / "painted", work / "blank.png"
    sorter.result(binary, "simulate", "dataset", painted, "--count", 50, "--size", "1280x960")
    pictures, dice = sorted((painted / "JPEGImages").iterdir()), np.random.default_rng(0)
    cv2.imwrite(str(blank), np.zeros((960, 1280), np.uint8), [cv2.IMWRITE_PNG_BILEVEL, 1])
    (source := work / "source").mkdir()
    (source / "classes.txt").write_text("potato\nclod\nstone\n")
    for index in range(count):
        (source / f"{index:06}.jpg").write_bytes(blank.read_bytes())
        rows = np.c_[dice.integers(3, size=23), dice.uniform(0.1, 0.9, (23, 2)), dice.uniform(0.03, 0.15, (23, 2))]
        np.savetxt(source / f"{index:06}.txt", rows, fmt="%d %.5f %.5f %.5f %.5f")
    for form in FORMATS:
        sorter.result(binary, "dataset", "convert", source, "--to", form, "--out", work / form)
        for path, picture in zip(list((work / form).rglob("*.jpg")), itertools.cycle(pictures)):
            path.unlink()
            path.hardlink_to(picture)
    return {form: work / form for form in FORMATS}


def timed(*command: object) -> tuple[float, float, float]:
    """A whole process's seconds, seconds of processor time, and peak MiB."""
    start = time.perf_counter()
    process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed")
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def speed(binary: Path, count: int, work: Path, with_peers: bool) -> dict[str, tuple[float, float]]:
    work.mkdir()
    seconds = {}
    for form, folder in large_sets(binary, count, work).items():
        wall, cpu, mib = min(timed(binary, "dataset", "check", folder) for _ in range(3))
        line = f"{count} pictures, {form}: {wall:.2f} s ({cpu:.2f} s of CPU, {mib:.0f} MiB)"
        peers = {"globox": [__file__, binary, "load", form, folder]}
        if form == "coco":
            load = "import sys; from pycocotools.coco import COCO; COCO(sys.argv[1])"
            peers["pycocotools"] = ["-c", load, written(form, folder)[0]]
        for name, command in peers.items() if with_peers else ():
            line += "; {} loads it in {:.2f} s ({:.2f} s of CPU)".format(name, *timed(sys.executable, *command))
        print(line, flush=True)
        seconds[form] = wall, cpu
    return seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parts = parser.add_subparsers(dest="part", required=True)
    parts.add_parser("agreement").add_argument("folder", type=Path, help="the same labels in each format")
    parts.add_parser("speed").add_argument("--count", type=int, default=10_000)
    load = parts.add_parser("load", help="what is timed of globox")
    load.add_argument("form")
    load.add_argument("folder", type=Path)
    args = parser.parse_args()
    if args.part == "load":
        peer_reading(args.form, *written(args.form, args.folder))
        return
    with tempfile.TemporaryDirectory() as work:
        if args.part == "agreement":
            sys.exit(not agreement(args.binary, args.folder, Path(work)))
        usual = speed(args.binary, args.count, Path(work) / "usual", with_peers=True)
        large = speed(args.binary, 10 * args.count, Path(work) / "large", with_peers=False)
    sys.exit(any(usual[f][0] > MAX_CHECK_S or large[f][1] > 10 * MAX_GROWTH * usual[f][1] for f in FORMATS))


if __name__ == "__main__":
    main()
