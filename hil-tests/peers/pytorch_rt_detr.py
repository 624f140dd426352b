#!/usr/bin/env python3
"""Times RT-DETR-R18 on a GPU beside the one in `transformers`, by the method of pytorch.py.

The peer's training step has its own matching and denoising, and like ours it limits the gradient's length.
"""

import argparse
import os
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path

import numpy as np
import sorter
import torch
import transformers
from torch_networks import r18_config

CLASSES = 3
OBJECTS_PER_PICTURE = 23
SIZE = "640x640"
BATCH = 8


def network() -> torch.nn.Module:
    model = transformers.RTDetrForObjectDetection(r18_config(CLASSES))
    return model.to("cuda", memory_format=torch.channels_last)


def fold_batch_norms(model: torch.nn.Module) -> None:
    for module in model.modules():
        for (conv_name, conv), (norm_name, norm) in pairwise(list(module.named_children())):
            if isinstance(conv, torch.nn.Conv2d) and isinstance(norm, torch.nn.BatchNorm2d):
                setattr(module, conv_name, torch.nn.utils.fuse_conv_bn_eval(conv, norm))
                setattr(module, norm_name, torch.nn.Identity())


def time_inference() -> tuple[float, float]:
    """Gives the eager time, and the time with upload, network and decode in one CUDA graph."""
    (width, height), model = sorter.sides(SIZE), network().eval()
    fold_batch_norms(model)
    model.half()
    frame = np.random.default_rng(0).integers(0, 256, (1, height, width, 3), np.uint8)
    pinned = torch.empty(frame.shape, dtype=torch.uint8).pin_memory()
    decoded = torch.empty((model.config.num_queries, 4 + CLASSES)).pin_memory()

    @torch.no_grad()
    def forward() -> None:
        found = model(pinned.cuda(non_blocking=True).permute(0, 3, 1, 2).half() / 255)
        decoded.copy_(torch.cat([found.pred_boxes[0], found.logits[0].sigmoid()], 1).float(), non_blocking=True)

    def timed(run: Callable[[], None]) -> float:
        def whole() -> None:
            np.copyto(pinned.numpy(), frame)
            run()
            torch.cuda.synchronize()

        return sorter.median_ms(whole, 1)

    eager, graph = timed(forward), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        forward()
    return eager, timed(graph.replay)


def time_training() -> float:
    (width, height), model = sorter.sides(SIZE), network().train()
    optimiser = torch.optim.AdamW(model.parameters(), 1e-4, fused=True)
    average = torch.optim.swa_utils.AveragedModel(model, multi_avg_fn=torch.optim.swa_utils.get_ema_multi_avg_fn())
    pictures = torch.randint(0, 256, (BATCH, height, width, 3), dtype=torch.uint8)
    draws = torch.rand(BATCH, OBJECTS_PER_PICTURE, 3)
    boxes = torch.cat([0.1 + 0.8 * draws[..., :2], (0.04 + 0.08 * draws[..., 2:]).expand(-1, -1, 2)], 2)
    classes = torch.arange(OBJECTS_PER_PICTURE) % CLASSES

    def step() -> None:
        labels = [{"class_labels": classes.cuda(), "boxes": own} for own in boxes.cuda()]
        with torch.autocast("cuda", torch.bfloat16):
            loss = model(pictures.cuda().permute(0, 3, 1, 2) / 255, labels=labels).loss
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 0.1)
        optimiser.step()
        average.update_parameters(model)
        torch.cuda.synchronize()

    return sorter.median_ms(step, 2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    binary = parser.parse_args().binary
    torch.backends.cudnn.benchmark = True
    # These checks wait for the GPU, which a CUDA graph cannot.
    os.environ["TRANSFORMERS_DISABLE_TORCH_CHECK"] = "1"
    common = ["--arch", "rt-detr-r18", "--size", SIZE, "--device", "cuda", "--seconds", "2"]
    print(f"| Work | Ours, ms | transformers {transformers.__version__} | Lead |\n|---|---|---|---|")
    ours = sorter.result(binary, "bench", "train", "--batch", BATCH, *common)["median_ms"]
    sorter.report_lead(f"train rt-detr-r18 {SIZE}, batch {BATCH}", ours, time_training())
    ours = sorter.result(binary, "bench", "infer", *common)["median_ms"]
    for manner, theirs in zip(("eager", "in a CUDA graph"), time_inference(), strict=True):
        sorter.report_lead(f"infer rt-detr-r18 {SIZE}, PyTorch {manner}", ours, theirs)


if __name__ == "__main__":
    main()
