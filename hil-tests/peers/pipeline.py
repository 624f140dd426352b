"""The usual way to use a YOLOX export from Python: OpenCV's letterbox, NumPy's decoding, OpenCV's suppression."""

from collections.abc import Callable
from typing import Any

import cv2
import numpy as np

CONFIDENCE, NMS = 0.3, 0.45

Network = Callable[[np.ndarray], np.ndarray]


class Pipeline:
    def __init__(self, network: Network, width: int, height: int) -> None:
        self.network = network
        self.canvas: np.ndarray = np.empty((height, width, 3), np.uint8)
        self.cells = np.array([(x, y, s) for s in (8, 16, 32) for y in range(height // s) for x in range(width // s)])

    def detect(self, bgr: np.ndarray) -> list[dict[str, Any]]:
        scale = min(self.canvas.shape[0] / bgr.shape[0], self.canvas.shape[1] / bgr.shape[1])
        height, width = (int(side * scale) for side in bgr.shape[:2])
        self.canvas[:] = 114
        self.canvas[:height, :width] = cv2.resize(bgr, (width, height))
        raw = self.network(self.canvas.transpose(2, 0, 1)[None].astype(np.float32, order="C"))[0]
        likely = raw[:, 4] >= CONFIDENCE
        raw, cells = raw[likely], self.cells[likely]
        size = np.exp(raw[:, 2:4]) * cells[:, 2:] / scale
        corner = (raw[:, :2] + cells[:, :2]) * cells[:, 2:] / scale - size / 2
        scores = raw[:, 4] * raw[:, 5:].max(1)
        kept = cv2.dnn.NMSBoxes(np.hstack([corner, size]).tolist(), scores.tolist(), CONFIDENCE, NMS)
        boxes = np.hstack([corner, corner + size])
        return [{"class_id": raw[n, 5:].argmax(), "score": scores[n], "box": boxes[n]} for n in kept]
