#!/usr/bin/env python3
"""Sorts the simulated harvester live with every core kept busy: no late pulse, no unseen belt, and flat memory."""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path

MOST_GROWTH_MIB = 8


def resident_mib(pid: int) -> float:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--seconds", type=int, default=600)
    args = parser.parse_args()
    spin = ["timeout", str(args.seconds + 5), "sh", "-c", "while :; do :; done"]
    load = [subprocess.Popen(spin) for _ in os.sched_getaffinity(0)]
    command = [args.binary.absolute(), "run", "--seconds", str(args.seconds), "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as run:
        memory = []
        for _ in range(9):
            time.sleep(args.seconds / 10)
            memory.append(resident_mib(run.pid))
        report = json.loads(run.communicate()[0])
    for process in load:
        process.terminate()
    late, unseen, growth = report["late_pulses"], report["unseen_mm"], max(memory[5:]) - max(memory[:4])
    print(f"{late} late pulses, {unseen} mm unseen, {min(memory):.0f} to {max(memory):.0f} MiB; {report['latency']}")
    sys.exit(bool(run.returncode or late or unseen or growth > MOST_GROWTH_MIB))


if __name__ == "__main__":
    main()
