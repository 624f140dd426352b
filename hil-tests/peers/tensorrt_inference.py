#!/usr/bin/env python3
"""Times CUDA inference beside TensorRT in f16 on our ONNX export, where trtexec is installed, as on a Jetson.

TensorRT's time is upload, bare network and download. Ours is from a picture to its final boxes.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import sorter

CASES = [("yolox-s", "640x640"), ("yolox-nano", "512x384")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    binary = parser.parse_args().binary
    trtexec = shutil.which("trtexec", path=os.pathsep.join([*os.get_exec_path(), "/usr/src/tensorrt/bin"]))
    if not trtexec:
        print("TensorRT: not measured, as trtexec is not installed")
        return
    print("| Work | Ours, ms | TensorRT f16 | Lead |\n|---|---|---|---|")
    for arch, size in CASES:
        subject = ["--arch", arch, "--size", size]
        with tempfile.TemporaryDirectory() as folder:
            sorter.result(binary, "export", *subject, "--out", f"{folder}/model.onnx")
            command = [trtexec, f"--onnx={folder}/model.onnx", "--fp16", "--useCudaGraph"]
            log = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout
        latency = re.search(r"\] Latency: .*median = ([\d.]+) ms", log)
        if not latency:
            sys.exit(f"trtexec printed no latency:\n{log}")
        ours, theirs = (
            sorter.result(binary, "bench", "infer", *subject, "--device", "cuda")["median_ms"],
            float(latency[1]),
        )
        print(f"| infer {arch} {size} | {ours:.2f} | {theirs:.2f} | {theirs / ours:.1f}x |", flush=True)


if __name__ == "__main__":
    main()
