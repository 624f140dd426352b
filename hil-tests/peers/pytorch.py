#!/usr/bin/env python3
"""Times inference and training beside the official YOLOX (PyPI's pixeltable-yolox) in PyTorch, channels last.

Inference is from a picture in host memory to boxes in host memory, with batch norm folded, in f16. A training step
is from a batch in host memory through the loss to AdamW and the moving average; CUDA uses autocast to bf16.
"""

import argparse
import multiprocessing
from collections.abc import Callable
from pathlib import Path

import numpy as np
import sorter
import torch
import torchvision
from yolox.config import YoloxConfig
from yolox.utils import ModelEMA, fuse_model

CLASSES = 3
OBJECTS_PER_PICTURE = 23
CUDA_INFERENCE = [("yolox-s", "640x640"), ("yolox-nano", "512x384"), ("yolox-m", "1280x960")]
TRAINING = {
    "cuda": [("yolox-s", "640x640", 32), ("yolox-nano", "512x384", 32)],
    "cpu": [("yolox-nano", "320x320", 8), ("yolox-s", "320x320", 4)],
}


def network(arch: str, device: str) -> torch.nn.Module:
    config = YoloxConfig.get_named_config(arch)
    config.num_classes = CLASSES
    model: torch.nn.Module = config.get_model().to(device)
    return model


def time_inference(arch: str, size: str) -> tuple[float, float]:
    """Gives the eager time, and the time with upload, network and decode in one CUDA graph."""
    width, height = sorter.sides(size)
    model = fuse_model(network(arch, "cuda").eval()).half().to(memory_format=torch.channels_last)
    model.head.decode_in_inference = False
    levels = [(x, y, s) for s in (8, 16, 32) for y in range(height // s) for x in range(width // s)]
    cells = torch.tensor(levels, device="cuda", dtype=torch.float32)
    frame = np.random.default_rng(0).integers(0, 256, (1, height, width, 3), np.uint8)
    pinned = torch.empty(frame.shape, dtype=torch.uint8).pin_memory()
    decoded = torch.empty((len(cells), 5)).pin_memory()

    @torch.no_grad()
    def forward() -> None:
        raw = model(pinned.cuda(non_blocking=True).permute(0, 3, 1, 2).half())[0].float()
        centre, half = (raw[:, :2] + cells[:, :2]) * cells[:, 2:], raw[:, 2:4].exp() * cells[:, 2:] / 2
        score = raw[:, 4:5] * raw[:, 5:].amax(1, keepdim=True)
        decoded.copy_(torch.cat([centre - half, centre + half, score], 1), non_blocking=True)

    def timed(run: Callable[[], None]) -> float:
        def whole() -> None:
            np.copyto(pinned.numpy(), frame)
            run()
            torch.cuda.synchronize()
            found = torch.from_numpy(decoded.numpy()[decoded.numpy()[:, 4] >= 0.3])
            torchvision.ops.nms(found[:, :4], found[:, 4], 0.45)

        return sorter.median_ms(whole, 1)

    eager, graph = timed(forward), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        forward()
    return eager, timed(graph.replay)


def time_training(arch: str, size: str, batch: int, device: str) -> float:
    width, height = sorter.sides(size)
    model = network(arch, device).train().to(memory_format=torch.channels_last)
    optimiser, average = torch.optim.AdamW(model.parameters(), 1e-4, fused=True), ModelEMA(model)
    pictures = torch.randint(0, 256, (batch, height, width, 3), dtype=torch.uint8)
    draws = torch.rand(batch, OBJECTS_PER_PICTURE, 4)
    side = (0.04 + 0.08 * draws[..., 3]) * width
    x, y = (0.1 + 0.8 * draws[..., 1]) * width, (0.1 + 0.8 * draws[..., 2]) * height
    labels = torch.stack([(draws[..., 0] * CLASSES).floor(), x, y, side, side], 2)

    def step() -> None:
        with torch.autocast(device, torch.bfloat16, enabled=device == "cuda"):
            loss = model(pictures.to(device).permute(0, 3, 1, 2).float(), labels.to(device))["total_loss"]
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        average.update(model)
        if device == "cuda":
            torch.cuda.synchronize()

    return sorter.median_ms(step, 2)


def peak_mib() -> float:
    return int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024


def cpu_training_mib(arch: str, size: str, batch: int) -> float:
    """In a fresh process: how far training raises the peak memory above that of PyTorch at rest."""
    torch.set_num_threads(2)
    before = peak_mib()
    time_training(arch, size, batch, "cpu")
    return peak_mib() - before


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("device", choices=TRAINING)
    args = parser.parse_args()
    torch.backends.cudnn.benchmark = True
    common = ["--device", args.device, "--seconds", "2"]
    if args.device == "cpu":
        torch.set_num_threads(2)
        common += ["--threads", "2"]
    print(f"| Work | Ours, ms | PyTorch {torch.__version__} | Lead |\n|---|---|---|---|")
    for arch, size in CUDA_INFERENCE if args.device == "cuda" else []:
        ours = sorter.result(args.binary, "bench", "infer", "--arch", arch, "--size", size, *common)["median_ms"]
        for manner, theirs in zip(("eager", "in a CUDA graph"), time_inference(arch, size), strict=True):
            sorter.report_lead(f"infer {arch} {size}, PyTorch {manner}", ours, theirs)
    for arch, size, batch in TRAINING[args.device]:
        timing = sorter.result(args.binary, "bench", "train", "--arch", arch, "--size", size, "--batch", batch, *common)
        sorter.report_lead(
            f"train {arch} {size}, batch {batch}", timing["median_ms"], time_training(arch, size, batch, args.device)
        )
        if args.device == "cpu":
            with multiprocessing.get_context("spawn").Pool(1) as fresh:
                theirs = fresh.apply(cpu_training_mib, (arch, size, batch))
            sorter.report_lead("its peak memory, MiB", timing["peak_memory_mib"], theirs)


if __name__ == "__main__":
    main()
