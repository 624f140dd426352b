#!/usr/bin/env python3
"""Checks `tune` against brute force on the referee's boxes, times it, and sorts with what it writes."""

import argparse
import csv
import itertools
import json
import math
import random
import resource
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

import sorter

CONFIG = Path(__file__).resolve().parents[2] / "configs/reference-rig.toml"
POTATO = 1
SETTINGS, SAMPLED = 39_606, 24
MOST_SECONDS, MOST_GROWTH = 2.0, 15.0
# Crops differ, and not every shot removes its object.
MOST_REMOVAL_GAP_PCT = 15.0

Box = list[float]
ByPicture = dict[int, list[dict[str, Any]]]


def overlap(a: Box, b: Box) -> float:
    width = min(a[0] + a[2], b[0] + b[2]) - max(a[0], b[0])
    height = min(a[1] + a[3], b[1] + b[3]) - max(a[1], b[1])
    shared = width * height if width > 0 and height > 0 else 0
    # The boxes have one decimal, so an overlap can be exactly on a limit.
    return round(shared / (a[2] * a[3] + b[2] * b[3] - shared), 12)


def brute_force(objects: ByPicture, found: ByPicture, potato: float, impurity: float, nms: float) -> list[int]:
    lost = removed = boxes = 0
    for picture, candidates in found.items():
        survivors: list[Box] = []
        free = list(objects[picture])
        for one in sorted(candidates, key=lambda one: -one["score"]):
            is_potato = one["category_id"] == POTATO
            if one["score"] < (potato if is_potato else impurity):
                continue
            if any(overlap(one["bbox"], better) > nms for better in survivors):
                continue
            survivors.append(one["bbox"])
            if is_potato:
                continue
            boxes += 1
            overlaps = [overlap(one["bbox"], other["bbox"]) for other in free]
            if max(overlaps, default=0) >= 0.5:
                hit_potato = free.pop(overlaps.index(max(overlaps)))["category_id"] == POTATO
                lost, removed = lost + hit_potato, removed + (not hit_potato)
    return [lost, removed, boxes]


def by_picture(records: list[dict[str, Any]]) -> ByPicture:
    grouped = defaultdict(list)
    for record in records:
        grouped[record["image_id"]].append(record)
    return grouped


def chance_of_at_most(count: int, of: int, share: float) -> float:
    def log_ways(k: int) -> float:
        return math.lgamma(of + 1) - math.lgamma(k + 1) - math.lgamma(of - k + 1)

    return sum(math.exp(log_ways(k) + k * math.log(share) + (of - k) * math.log1p(-share)) for k in range(count + 1))


class Check:
    def __init__(self, binary: Path, shared: Path, work: Path) -> None:
        self.binary, self.shared, self.work = binary, shared, work

    def referee(self, *arguments: object) -> str:
        command = [sys.executable, "-B", str(self.shared / "referee/referee.py"), *map(str, arguments)]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout

    def boxes(self, count: int) -> list[object]:
        folder = self.work / f"boxes-{count}"
        if not folder.exists():
            self.referee("boxes", folder, "--count", count)
        return ["tune", folder / "truth.json", "--detections", folder / "detections.json"]

    def exactness(self) -> bool:
        chosen = sorter.result(self.binary, *self.boxes(2000), "--csv", self.work / "all.csv")
        objects = by_picture(json.loads((self.work / "boxes-2000/truth.json").read_text())["annotations"])
        found = by_picture(json.loads((self.work / "boxes-2000/detections.json").read_text()))
        with (self.work / "all.csv").open() as file:
            rows = list(csv.DictReader(file))
        keys = ("potato_conf", "impurity_conf", "nms_iou")
        (own,) = (row for row in rows if all(float(row[key]) == chosen[key] for key in keys))
        sample = [own, rows[0], rows[-1], *random.Random(1).sample(rows, SAMPLED - 3)]
        equal = sum(
            brute_force(objects, found, *(float(row[key]) for key in keys))
            == [int(row[key]) for key in ("lost", "removed", "impurity_boxes")]
            for row in sample
        )
        best = max(float(row["f1"]) for row in rows if row["qualifies"] == "true")
        tail = chance_of_at_most(chosen["pmr"]["count"], chosen["pmr"]["of"], chosen["pmr"]["interval_pct"][1] / 100)
        return all(
            [
                sorter.expect(len(rows) == SETTINGS and equal == SAMPLED, f"{equal} of {SAMPLED} equal brute force"),
                sorter.expect(float(own["f1"]) == best, f"the chosen setting has the best F1, {best:.4f}"),
                sorter.expect(abs(tail - 0.025) < 1e-6, f"PMR's upper bound leaves {tail:.6f} beyond it"),
            ]
        )

    def seconds(self, count: int) -> float:
        """CPU time, which a busy machine hardly changes. The least of three runs."""

        def cpu() -> float:
            usage = resource.getrusage(resource.RUSAGE_CHILDREN)
            return usage.ru_utime + usage.ru_stime

        command, runs = self.boxes(count), []
        for _ in range(3):
            before = cpu(), time.perf_counter()
            sorter.result(self.binary, *command)
            runs.append((cpu() - before[0], time.perf_counter() - before[1]))
        cpu_s, wall_s = map(min, zip(*runs, strict=True))
        print(f"     {count} pictures: {cpu_s:.2f} s of CPU time, {wall_s:.2f} s by the clock")
        return cpu_s

    def speed(self) -> bool:
        usual, tenfold = self.seconds(2000), self.seconds(20_000)
        holds = usual <= MOST_SECONDS and tenfold <= MOST_GROWTH * usual
        return sorter.expect(holds, f"ten times the pictures take {tenfold / usual:.1f} times as long")

    def sorting(self) -> bool:
        """The starter, tuned three ways on pictures, must sort another crop about as `tune` said."""
        photos, crop, truth, model, pulses = (self.work / name for name in ("photos", "crop", "t.npz", "m", "p.csv"))
        cut_outs = self.shared / "data/cut-outs"
        self.referee("photos", cut_outs, photos, "--count", 300, "--seed", 3)
        self.referee(
            "record", "nominal", crop, truth, "--seconds", 90, "--seed", 21, "--fps", 12, "--cut-outs", cut_outs
        )
        verdicts, counts = [], []
        for potato, impurity in ((0.45, 0.82), (0.75, 0.57), (0.85, 0.3)):
            setting = ("--potato-conf", potato, "--impurity-conf", impurity, "--nms", 0.45, "--max-pmr", 20)
            said = sorter.result(self.binary, "tune", photos, *setting, "--out", model)
            sorter.result(self.binary, "replay", crop, "--config", CONFIG, "--model", model, "--pulses", pulses)
            score = json.loads(self.referee("score", truth, pulses))
            lost = 100 * score["potatoes_lost"] / score["potatoes"]
            removed = 100 * score["impurities_removed"] / score["impurities"]
            holds = lost <= said["pmr"]["interval_pct"][1] and abs(removed - said["idr_pct"]) <= MOST_REMOVAL_GAP_PCT
            what = f"PMR {said['pmr_pct']:.2f}%, IDR {said['idr_pct']:.1f}%; lost {lost:.2f}%, removed {removed:.1f}%"
            verdicts.append(sorter.expect(holds, f"at {potato} and {impurity}: {what}"))
            counts.append((lost, removed))
        rises = all(a < b for pair in itertools.pairwise(counts) for a, b in zip(*pair, strict=True))
        return all([*verdicts, sorter.expect(rises, "each looser setting loses and removes more")])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("shared", type=Path, help="the folder that holds referee/ and data/")
    parser.add_argument("--long", action="store_true", help="also time it, and sort with tuned models")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as work:
        check = Check(args.binary, args.shared, Path(work))
        verdicts = [check.exactness(), *([check.speed(), check.sorting()] if args.long else [])]
    sys.exit(not all(verdicts))


if __name__ == "__main__":
    main()
