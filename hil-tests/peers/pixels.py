#!/usr/bin/env python3
"""Develops each camera pixel format beside OpenCV, on one thread: compares the values, and prints both times.

Exits non-zero if a value differs by more than its format's limit. Times decide nothing; each is the
least of many, as sent and with a table for each colour, which is how white balance and the sRGB curve are applied.
"""

import argparse
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
import sorter

Array = np.ndarray[Any, Any]


class Case(NamedTuple):
    name: str
    frame: Array
    peer: Callable[[], Any]
    limit: int


def scene(width: int, height: int) -> Array:
    """Smooth colours over the whole cube, with a camera's noise."""
    random = np.random.default_rng(1)
    coarse = random.uniform(-30, 285, (height // 24, width // 24, 3))
    smooth = cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)
    return np.asarray(np.clip(smooth + random.normal(0, 3, (height, width, 1)), 0, 255), np.uint8)


def cases(rgb: Array) -> Iterator[Case]:
    def converted(name: str, frame: Array, code: int, limit: int) -> Case:
        return Case(name, frame, partial(cv2.cvtColor, frame, code), limit)

    height, width, _ = rgb.shape
    for order in ("rggb", "grbg", "gbrg", "bggr"):
        mosaic = np.empty((height, width), np.uint8)
        for at, colour in enumerate(order):
            mosaic[at // 2 :: 2, at % 2 :: 2] = rgb[at // 2 :: 2, at % 2 :: 2, "rgb".index(colour)]
        yield converted(order, mosaic, getattr(cv2, f"COLOR_Bayer{order.upper()}2RGB"), 0)
    yield converted("yuyv", cv2.cvtColor(rgb, cv2.COLOR_RGB2YUV_YUY2), cv2.COLOR_YUV2RGB_YUY2, 3)
    yield converted("uyvy", cv2.cvtColor(rgb, cv2.COLOR_RGB2YUV_UYVY), cv2.COLOR_YUV2RGB_UYVY, 3)
    i420 = cv2.cvtColor(rgb, cv2.COLOR_RGB2YUV_I420)
    yield converted("i420", i420, cv2.COLOR_YUV2RGB_I420, 2)
    nv12 = np.vstack([i420[:height], i420[height:].reshape(2, -1).T.reshape(-1, width)])
    yield converted("nv12", nv12, cv2.COLOR_YUV2RGB_NV12, 2)
    yield converted("bgr", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR), cv2.COLOR_BGR2RGB, 0)
    yield converted("bgrx", cv2.cvtColor(rgb, cv2.COLOR_RGB2BGRA), cv2.COLOR_BGRA2RGB, 0)
    yield converted("mono", cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB, 0)
    as_webcams_do = [
        cv2.IMWRITE_JPEG_QUALITY,
        85,
        cv2.IMWRITE_JPEG_SAMPLING_FACTOR,
        cv2.IMWRITE_JPEG_SAMPLING_FACTOR_422,
    ]
    _, jpeg = cv2.imencode(".jpg", rgb, as_webcams_do)
    yield Case("mjpeg", jpeg, partial(cv2.imdecode, jpeg, cv2.IMREAD_COLOR_RGB), 2)


def peer_ms(case: Case) -> tuple[float, float]:
    table = np.random.default_rng(2).integers(0, 256, (1, 256, 3), np.uint8)

    def toned() -> object:
        picture = case.peer()
        return cv2.LUT(picture, table, picture)

    plain_s, toned_s = (min(timeit.repeat(work, number=1, repeat=60)) for work in (case.peer, toned))
    return 1000 * plain_s, 1000 * toned_s


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bench", type=Path, help="the develop-bench program")
    bench = parser.parse_args().bench
    cv2.setNumThreads(1)
    failures = 0
    print("format  size       ours ms   OpenCV    toned   OpenCV  largest difference")
    with tempfile.TemporaryDirectory() as folder:
        frame, picture = Path(folder, "frame"), Path(folder, "picture")
        for size in ("640x480", "1920x1200"):
            rgb = scene(*sorter.sides(size))
            for case in cases(rgb):
                frame.write_bytes(case.frame.tobytes())
                printed = subprocess.check_output([bench.absolute(), case.name, size, frame, picture], text=True)
                ours_ms, toned_ms = map(float, printed.split())
                theirs_ms, their_toned_ms = peer_ms(case)
                # At the very edge OpenCV copies its demosaiced neighbours, and we mirror the mosaic.
                ours = np.fromfile(picture, np.uint8).reshape(rgb.shape)
                difference = int(cv2.absdiff(ours, case.peer())[1:-1, 1:-1].max())
                failures += difference > case.limit
                print(
                    f"{case.name:7} {size:9} {ours_ms:8.3f} {theirs_ms:8.3f} {toned_ms:8.3f} {their_toned_ms:8.3f}"
                    f"  {difference} (limit {case.limit})"
                )
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
