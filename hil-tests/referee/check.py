#!/usr/bin/env python3
"""Scores `replay` on the referee's belt, and exits non-zero if a limit is missed."""

import argparse
import csv
import json
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

CONFIG = Path(__file__).resolve().parents[2] / "configs/reference-rig.toml"
SCENARIOS = ("nominal", "crowded", "fast", "stop-go")

Figures = dict[str, Any]


@dataclass(frozen=True)
class Plan:
    seeds: range
    seconds: int
    most_loss_pct: float
    least_removal_pct: float
    from_pictures: bool = False


PLANS = {
    # In a single minute one large potato is 0.2% and one large stone 2%, so these limits are wider.
    "quick": Plan(range(11, 12), 60, most_loss_pct=0.3, least_removal_pct=97.5),
    "full": Plan(range(11, 16), 240, most_loss_pct=0.03, least_removal_pct=98.5),
    "pictures": Plan(range(11, 16), 120, most_loss_pct=0.3, least_removal_pct=80.0, from_pictures=True),
    # The paper's constraints, for a model that has never seen the referee's pictures.
    "starter": Plan(range(11, 16), 120, most_loss_pct=1.0, least_removal_pct=60.0, from_pictures=True),
}
MOST_AIR_MS = 50
MOST_FRAMES_INFERRED = 0.25
LEAST_REAL_TIME_FACTOR = 200


def run(*command: object) -> str:
    return subprocess.run([str(part) for part in command], check=True, stdout=subprocess.PIPE, text=True).stdout


def rows(path: Path) -> list[list[str]]:
    with path.open(newline="") as file:
        return list(csv.reader(file))


class Check:
    def __init__(self, args: argparse.Namespace, work: Path) -> None:
        self.args, self.work, self.misses = args, work, 0
        self.plan = PLANS[args.plan]

    def expect(self, holds: bool, what: str) -> None:
        print(f"{'ok  ' if holds else 'MISS'} {what}", flush=True)
        self.misses += not holds

    def referee(self, *args: object) -> str:
        return run(sys.executable, "-B", self.args.shared / "referee/referee.py", *args)

    def record(self, scenario: str, seed: int, *options: object) -> Path:
        folder = self.work / f"{'pictures' if self.plan.from_pictures else self.args.plan}-{scenario}-{seed}"
        complete = folder / "complete"
        if not complete.exists():
            truth = folder.with_suffix(".npz")
            self.referee("record", scenario, folder, truth, "--seconds", self.plan.seconds, "--seed", seed, *options)
            complete.touch()
        return folder

    def replay(self, folder: Path, pulses: Path) -> Figures:
        model = ["--model", self.args.model] if self.args.model else []
        started = time.perf_counter()
        printed = run(self.args.binary, "replay", folder, "--config", CONFIG, "--pulses", pulses, "--json", *model)
        return {**json.loads(printed), "took_s": time.perf_counter() - started}

    def sort(self, scenario: str, *options: object) -> tuple[Figures, list[Figures]]:
        """Checks what holds for every plan, and returns the pooled score and each replay's report."""
        folders = [self.record(scenario, seed, *options) for seed in self.plan.seeds]
        reports = [self.replay(folder, folder.with_suffix(".csv")) for folder in folders]
        pairs = [folder.with_suffix(suffix) for folder in folders for suffix in (".npz", ".csv")]
        score = json.loads(self.referee("score", *pairs))
        loss, removal = score["loss_pct_by_weight"], score["removal_pct_by_weight"]
        self.expect(loss <= self.plan.most_loss_pct, f"{scenario}: loss {loss}%")
        self.expect(removal >= self.plan.least_removal_pct, f"{scenario}: removal {removal}%")
        illegal = score["illegal_pulses"]
        late, unseen = (sum(report[key] for report in reports) for key in ("late_pulses", "unseen_mm"))
        self.expect(illegal == late == unseen == 0, f"{scenario}: {illegal} illegal, {late} late, {unseen} mm unseen")
        return score, reports

    def from_detections(self, scenario: str) -> None:
        score, reports = self.sort(scenario)
        air = score["air_ms_per_removal"]
        self.expect(air <= MOST_AIR_MS, f"{scenario}: {air} ms of air a removal")
        if scenario == "nominal":
            share = max(report["frames_inferred"] / report["frames"] for report in reports)
            self.expect(share <= MOST_FRAMES_INFERRED, f"{scenario}: {share:.1%} of frames inferred")
        if self.args.plan == "full":
            factor = self.plan.seconds / min(report["took_s"] for report in reports)
            self.expect(factor >= LEAST_REAL_TIME_FACTOR, f"{scenario}: {factor:.0f} times real time")

    def causality(self) -> None:
        folder = self.record("stop-go", self.plan.seeds[0])
        whole, again, part = folder.with_suffix(".csv"), self.work / "again.csv", self.work / "truncated"
        self.replay(folder, again)
        self.expect(whole.read_bytes() == again.read_bytes(), "two replays give identical files")
        encoder, frames, detections = (rows(folder / f"{name}.csv") for name in ("encoder", "frames", "detections"))
        part.mkdir(exist_ok=True)
        for cut_us in (4_567_000, 9_300_000, 24_321_000):
            ready = {row[0] for row in frames[1:] if int(row[2]) <= cut_us}
            tables = {
                "encoder": encoder[:1] + [row for row in encoder[1:] if int(row[0]) <= cut_us],
                "frames": frames[:1] + [row for row in frames[1:] if row[0] in ready],
                "detections": detections[:1] + [row for row in detections[1:] if row[0] in ready],
            }
            for name, table in tables.items():
                (part / f"{name}.csv").write_text("".join(",".join(row) + "\n" for row in table))
            self.replay(part, again)
            early, same = ([row for row in rows(path)[1:] if int(row[2]) <= cut_us] for path in (whole, again))
            self.expect(bool(early) and early == same, f"cut off at {cut_us} us: the same {len(early)} pulses")
        shutil.rmtree(part)

    def run(self) -> None:
        if self.plan.from_pictures:
            self.sort("nominal", "--fps", 12, "--cut-outs", self.args.cut_outs or self.args.shared / "data/cut-outs")
            return
        for scenario in SCENARIOS:
            self.from_detections(scenario)
        self.causality()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("plan", choices=PLANS)
    parser.add_argument("binary", type=Path)
    parser.add_argument("shared", type=Path, help="the folder that holds referee/ and data/")
    parser.add_argument("--model", type=Path, help="for pictures; the starter model by default")
    parser.add_argument("--cut-outs", type=Path, help="for pictures: cut-outs that the model has not seen")
    parser.add_argument("--keep", type=Path, help="a folder in which to keep recordings for the next run")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        check = Check(args, args.keep or Path(scratch))
        check.run()
    sys.exit(f"{check.misses} missed" if check.misses else 0)


if __name__ == "__main__":
    main()
