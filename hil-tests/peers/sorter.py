"""What the checks and benchmarks share: calling the sorter, and timing a peer as `bench` times the sorter."""

import json
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any


def lines(binary: Path, *arguments: object) -> list[dict[str, Any]]:
    """Runs a command with --json, and gives each object that it prints."""
    command = [str(binary.absolute()), *map(str, arguments), "--json"]
    output = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
    return [json.loads(line) for line in output.splitlines()]


def result(binary: Path, *arguments: object) -> dict[str, Any]:
    (only,) = lines(binary, *arguments)
    return only


def expect(holds: bool, what: str) -> bool:
    print(f"{'ok  ' if holds else 'MISS'} {what}", flush=True)
    return bool(holds)


def report_lead(work: str, ours: float, theirs: float) -> None:
    print(f"| {work} | {ours:.2f} | {theirs:.2f} | {theirs / ours:.1f}x |", flush=True)


def median_ms(work: Callable[[], object], seconds: float, warm_up: int = 3) -> float:
    for _ in range(warm_up):
        work()
    times: list[float] = []
    end = time.perf_counter() + seconds
    while len(times) < 5 or time.perf_counter() < end:
        start = time.perf_counter()
        work()
        times.append(1000 * (time.perf_counter() - start))
    return statistics.median(times)


def sides(size: str) -> tuple[int, int]:
    width, height = size.split("x")
    return int(width), int(height)
