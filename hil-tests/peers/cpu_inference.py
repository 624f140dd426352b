#!/usr/bin/env python3
"""Times CPU inference beside ONNX Runtime and OpenVINO, on the same weights and the same number of threads.

The peers run the bare network on our ONNX export. Our time also covers the letterbox, decoding and suppression.
Rounds take turns, so that a change in the machine's load meets all three.
"""

import argparse
import statistics
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnxruntime
import openvino
import sorter

CASES = [
    ("yolox-nano", "416x416"),
    ("yolox-s", "640x640"),
    ("yolox-nano", "1280x288"),
    ("yolox-tiny", "416x416"),
    ("yolox-s", "640x480"),
    ("yolox-m", "640x640"),
]
ROUNDS = 3
# How many times ONNX Runtime's time we may take.
LIMIT = 1.5


def time_onnx_runtime(model: Path, picture: np.ndarray, threads: int) -> float:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    return sorter.median_ms(lambda: session.run(None, {"images": picture}), 1)


def time_openvino(model: Path, picture: np.ndarray, threads: int) -> float:
    settings = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32", "PERFORMANCE_HINT": "LATENCY"}
    request = openvino.Core().compile_model(model, "CPU", settings).create_infer_request()
    return sorter.median_ms(lambda: request.infer([picture], share_inputs=True, share_outputs=True), 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--cases", type=int, default=len(CASES), help="run only the first so many")
    args = parser.parse_args()
    print(f"| Network | Ours, ms | ONNX Runtime {onnxruntime.__version__} | OpenVINO {openvino.__version__[:6]} | Lead |")
    print("|---|---|---|---|---|")
    too_slow = []
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder) / "model.onnx"
        for arch, size in CASES[: args.cases]:
            subject = ["--arch", arch, "--size", size]
            sorter.result(args.binary, "export", *subject, "--out", model)
            width, height = sorter.sides(size)
            picture = np.random.default_rng(0).uniform(0, 255, (1, 3, height, width)).astype(np.float32)
            bench = ["bench", "infer", *subject, "--device", "cpu", "--threads", str(args.threads), "--seconds", "1"]
            rounds = [
                (
                    sorter.result(args.binary, *bench)["median_ms"],
                    time_onnx_runtime(model, picture, args.threads),
                    time_openvino(model, picture, args.threads),
                )
                for _ in range(ROUNDS)
            ]
            ours, runtime, vino = (statistics.median(times) for times in zip(*rounds, strict=True))
            print(f"| {arch} {size} | {ours:.1f} | {runtime:.1f} | {vino:.1f} | {min(runtime, vino) / ours:.2f}x |", flush=True)
            if ours > LIMIT * runtime:
                too_slow.append(f"{arch} {size}")
    if too_slow:
        sys.exit(f"over {LIMIT} times ONNX Runtime's time: {', '.join(too_slow)}")


if __name__ == "__main__":
    main()
