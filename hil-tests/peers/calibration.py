#!/usr/bin/env python3
"""Checks `calibrate map` against the truth and against OpenCV, on pictures that share no code with the sorter.

Usage: calibration.py SORTER [RIGS]. Each rig is a random camera, whose pictures of the board are rendered here through
OpenCV's camera model. Both programs get the same files. It fails if our map is 1 mm from the truth, or from OpenCV's
on over a quarter of the rigs: OpenCV's corner finder goes astray now and then.
"""

import resource
import subprocess
import sys
import tempfile
import time
import tomllib
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

CORNERS = (11, 7)
THICKNESS_MM = 6.0
END_MM = 1300.0
HEIGHTS_MM = (0.0, 25.0, 50.0)
SUBSAMPLES = 3
RUNS = {"down": (0, 1), "up": (0, -1), "left": (-1, 0), "right": (1, 0)}
EXACT = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 40, 1e-6)


def rotation(*degrees: float) -> np.ndarray:
    return cv2.Rodrigues(np.radians(np.array(degrees, float)))[0]


def upright(runs: str, mirrored: bool) -> np.ndarray:
    x, y = RUNS[runs]
    return np.diag([-1.0 if mirrored else 1.0, 1, 1]) @ np.array([[y, -x, 0], [x, y, 0], [0, 0, 1]])


@dataclass
class Camera:
    """In OpenCV's pixels. The belt's axes are across, along and down."""

    matrix: np.ndarray
    distortion: np.ndarray
    to_belt: np.ndarray
    place: np.ndarray

    def rays(self, pixels: np.ndarray) -> np.ndarray:
        points = np.asarray(pixels, float).reshape(-1, 1, 2)
        ideal = cv2.undistortPoints(points, self.matrix, self.distortion, criteria=EXACT).reshape(-1, 2)
        return np.c_[ideal, np.ones(len(ideal))] @ self.to_belt.T

    def on_belt(self, pixels: np.ndarray, height_mm: float = 0.0) -> np.ndarray:
        rays = self.rays(pixels)
        return self.place[:2] + rays[:, :2] * (-height_mm - self.place[2]) / rays[:, 2:]

    def edge_middles(self, size: np.ndarray) -> np.ndarray:
        """The lowest across and along of the four, then the highest."""
        places = self.on_belt(np.array([[0.5, 0], [0.5, 1], [0, 0.5], [1, 0.5]]) * size - 0.5)
        return np.array([places.min(0), places.max(0)])


class Rig:
    def __init__(self, seed: int, folder: Path) -> None:
        self.dice = dice = np.random.default_rng(seed)
        zoom = 2 if seed % 4 == 3 else 1
        self.size, self.bar_mm = np.array([640, 480]) * zoom, (360, 252)[seed % 2] * dice.uniform(0.95, 1.0)
        focal, barrel = zoom * dice.uniform(560, 1100), dice.uniform(-0.28, 0.06)
        centre = self.size / 2 + dice.uniform(-12, 12, 2)
        lean = rotation(*dice.uniform(-1, 1, 3) * (15, 8, 4)) @ upright(
            list(RUNS)[(seed + seed // 4) % 4], seed % 3 == 1
        )
        self.truth = Camera(
            np.array([[focal, 0, centre[0]], [0, focal, centre[1]], [0, 0, 1]]),
            np.array([barrel, -0.4 * barrel, *dice.uniform(-0.002, 0.002, 2), dice.uniform(-0.01, 0.01)]),
            lean,
            -1.4 / zoom * focal * lean[:, 2],
        )
        low, high = self.truth.edge_middles(self.size)
        self.truth.place[:2] -= low + (48, 0)
        self.width_mm, self.length_mm = high - low - (96, 0)
        self.blur_px, self.noise, self.folder = zoom * dice.uniform(0.5, 1.2), dice.uniform(1.5, 4), folder
        self.gamma = (0.45, 0.7, 1.0)[seed % 3]
        grid = np.mgrid[: self.size[1], : self.size[0]][::-1].transpose(1, 2, 0)
        rays: np.ndarray = self.truth.rays(grid).reshape(*grid.shape[:2], 3).astype(np.float32)
        self.rays = cv2.resize(rays, None, fx=SUBSAMPLES, fy=SUBSAMPLES, interpolation=cv2.INTER_LINEAR)
        rods = 55 + 30 * np.sin(self.truth.on_belt(grid)[:, 1] / 36 * 2 * np.pi).reshape(grid.shape[:2])
        self.belt = rods + cv2.GaussianBlur(dice.normal(0, 60, rods.shape), (0, 0), 2 * zoom)

    def photograph(self, name: str, centre: np.ndarray, height_mm: float, facing: np.ndarray) -> None:
        eye = facing.T @ (self.truth.place - (*centre, -height_mm)) * 12 / self.bar_mm
        rays = self.rays @ facing.astype(np.float32)
        x, y = (eye[axis] - rays[..., axis] * np.float32(eye[2]) / rays[..., 2] for axis in (0, 1))
        paper = (abs(x) < 6.95) & (abs(y) < 4.95)
        ink = (abs(x) < 6) & (abs(y) < 4) & ((np.floor(x) + np.floor(y)) % 2 == 0)
        size = tuple(self.size.tolist())
        paper, ink = (cv2.resize(mask.astype(np.float32), size, interpolation=cv2.INTER_AREA) for mask in (paper, ink))
        sharp = (self.belt * (1 - paper) + 215 * paper - 185 * ink) * np.linspace(1, 0.7, size[0])
        light = cv2.GaussianBlur(sharp, (0, 0), self.blur_px).clip(0) / 230
        picture = 255 * light**self.gamma + self.dice.normal(0, self.noise, sharp.shape)
        (self.folder / name).parent.mkdir(exist_ok=True)
        cv2.imwrite(str(self.folder / name), picture.round().clip(0, 255).astype(np.uint8))

    def survey(self) -> np.ndarray:
        """Takes the pictures, and gives the two taped places."""
        dice, middle = self.dice, np.array([self.width_mm, self.length_mm]) / 2
        # OpenCV needs the whole board, so these keep nearer to the middle than our own finder would need.
        reach = 1 - np.array([1.25, 0.9]) * self.bar_mm / np.array([896, 672])
        for index in range(20):
            pixel = self.size * (0.5 + reach * (np.array([index % 5 / 4, index // 5 / 3]) - 0.5))
            lean, slant, height_mm = dice.uniform(0, 2 * np.pi), dice.uniform(18, 35), dice.uniform(80, 120)
            square_on = np.degrees(np.arctan2(*self.truth.to_belt[1::-1, 0])) + dice.uniform(-10, 10)
            facing = rotation(slant * np.cos(lean), slant * np.sin(lean), 0) @ rotation(0, 0, square_on)
            self.photograph(f"held/{index + 1}.png", self.truth.on_belt(pixel, height_mm)[0], height_mm, facing)
        inset_mm = self.bar_mm / 3 + 60
        for index, along_mm in enumerate(np.linspace(inset_mm, self.length_mm - inset_mm, 4)):
            self.photograph(
                f"carried/{index + 1}.png", np.array([middle[0], along_mm]), THICKNESS_MM, rotation(0, 0, 3)
            )
        taped = np.array([[inset_mm - 20, middle[1] - 20], [self.width_mm - inset_mm + 20, middle[1] + 25]]).round()
        for index, place in enumerate(taped):
            self.photograph(f"taped/{index + 1}.png", place, THICKNESS_MM, rotation(0, 0, 88))
        return taped


def ours(sorter: Path, rig: Rig, taped: np.ndarray) -> tuple[Camera, float]:
    """The camera that the saved keys describe, going by the manual, and the whole command's processor time."""
    config = rig.folder / "rig.toml"
    config.write_text(
        f'version = 1\n[camera]\nsize = "{rig.size[0]}x{rig.size[1]}"\nfps = 55\n[belt]\nmax_speed_mm_s = 1000\n'
        "[ejector]\nnozzles = 20\nforce_n = 6\nopen_delay_ms = 6\nclose_delay_ms = 4\n"
    )
    lengths = [rig.bar_mm, THICKNESS_MM, rig.width_mm, *(mm for x, y in taped for mm in (x, END_MM - y))]
    command = [str(sorter.absolute()), "calibrate", "--config", config.name, "--pictures", ".", "--out", "out"]
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    typed = "".join(f"{mm:.2f}\n" for mm in lengths)
    done = subprocess.run(command, check=False, input=typed, capture_output=True, text=True, cwd=rig.folder)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    if done.returncode:
        sys.exit(done.stderr)

    saved = tomllib.loads(config.read_text())
    keys, optics = saved["camera"], saved["camera"]["optics"]
    (fx, fy), (cx, cy), (k1, k2, k3) = optics["focal_px"], optics["centre_px"], optics["radial"]
    lean = rotation(0, optics["tilt_across_deg"], 0) @ rotation(-optics["tilt_along_deg"], 0, 0)
    to_belt = lean @ rotation(0, 0, optics["turn_deg"]) @ upright(keys["belt_runs"], keys["mirrored"])
    camera = Camera(
        np.array([[fx, 0, cx - 0.5], [0, fy, cy - 0.5], [0, 0, 1]]),
        np.array([k1, k2, *optics["tangential"], k3]),
        to_belt,
        -keys["mm_per_px"] * np.sqrt(fx * fy) * to_belt[:, 2],
    )
    camera.place[:2] -= camera.edge_middles(rig.size)[0] + (keys["margin_mm"], saved["belt"]["end_mm"] - END_MM)
    return camera, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def opencv(rig: Rig, taped: np.ndarray) -> tuple[Camera, float]:
    """The lens from `calibrateCamera`, and the belt from the poses that it gives for the lying boards."""
    start = time.process_time()
    grid = (np.mgrid[: CORNERS[1], : CORNERS[0]][::-1].reshape(2, -1).T - (5, 3)) * rig.bar_mm / 12
    board = np.c_[grid, np.zeros(len(grid))].astype(np.float32)
    found = {}
    for path in sorted(rig.folder.glob("[hct]*/*.png")):
        picture = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
        flags = cv2.CALIB_CB_ADAPTIVE_THRESH | cv2.CALIB_CB_NORMALIZE_IMAGE | cv2.CALIB_CB_FAST_CHECK
        is_found, corners = cv2.findChessboardCorners(picture, CORNERS, flags=flags)
        if is_found:
            window = (int(rig.size[0]) // 128,) * 2
            corners = cv2.cornerSubPix(picture, corners, window, (-1, -1), (EXACT[0], 30, 1e-3))
        elif path.parent.name != "held":
            is_found, corners = cv2.findChessboardCornersSB(picture, CORNERS, flags=cv2.CALIB_CB_ACCURACY)
        if is_found:
            found[f"{path.parent.name}/{path.stem}"] = corners
    size = tuple(rig.size.tolist())
    _, matrix, distortion, turns, shifts = cv2.calibrateCamera(
        [board] * len(found), [*found.values()], size, None, None
    )
    seconds = time.process_time() - start

    poses = {
        name: (cv2.Rodrigues(turn)[0], shift.ravel()) for name, turn, shift in zip(found, turns, shifts, strict=True)
    }
    lying = np.concatenate([board @ turn.T + shift for name, (turn, shift) in poses.items() if "held" not in name])
    down = np.linalg.svd(lying - lying.mean(0), full_matrices=False)[2][2]
    down *= np.sign(down[2])
    along = poses["carried/4"][1] - poses["carried/1"][1]
    along -= down * (along @ down)
    along /= np.linalg.norm(along)
    across = np.cross(along, down)
    centres = np.array([poses["taped/1"][1], poses["taped/2"][1]])
    to_belt = np.array([across * np.sign((centres[1] - centres[0]) @ across), along, down])
    place = np.r_[(taped - (centres @ to_belt.T)[:, :2]).mean(0), -THICKNESS_MM - lying.mean(0) @ down]
    return Camera(matrix, distortion, to_belt, place), seconds


def apart_mm(rig: Rig, first: Camera, second: Camera, inset: float = 0.0) -> float:
    """The worst over the belt and the crop's heights, leaving out this share of the picture at each edge."""
    shares = np.linspace(inset, 1 - inset, 33)
    pixels = np.stack(np.meshgrid(shares, shares), -1).reshape(-1, 2) * rig.size - 0.5
    across = rig.truth.on_belt(pixels)[:, 0]
    pixels = pixels[(across >= 0) & (across <= rig.width_mm)]
    return max(
        np.linalg.norm(first.on_belt(pixels, mm) - second.on_belt(pixels, mm), axis=1).max() for mm in HEIGHTS_MM
    )


def main() -> None:
    sorter, rigs = Path(sys.argv[1]), int(sys.argv[2]) if len(sys.argv) > 2 else 8
    cv2.setNumThreads(1)
    print("rig  size       from the truth (mm)  from each other (mm)  processor time (s)")
    print("                 ours    OpenCV       all    inner 80%       ours   OpenCV")
    wrong = disagreeing = 0
    for seed in range(rigs):
        with tempfile.TemporaryDirectory() as folder:
            rig = Rig(seed, Path(folder))
            taped = rig.survey()
            (mine, my_s), (peer, peer_s) = ours(sorter, rig, taped), opencv(rig, taped)
        my_mm, peer_mm = apart_mm(rig, mine, rig.truth), apart_mm(rig, peer, rig.truth)
        all_mm, inner_mm = apart_mm(rig, mine, peer), apart_mm(rig, mine, peer, 0.1)
        size = f"{rig.size[0]}x{rig.size[1]}"
        print(
            f"{seed:3}  {size:9}{my_mm:7.2f}{peer_mm:9.2f}{all_mm:11.2f}{inner_mm:9.2f}{my_s:14.3f}{peer_s:9.3f}",
            flush=True,
        )
        wrong, disagreeing = wrong + int(not my_mm < 1), disagreeing + int(not all_mm < 1)
    if wrong or 4 * disagreeing > rigs:
        sys.exit(f"{wrong} maps are 1 mm or more from the truth, and {disagreeing} from OpenCV's")


if __name__ == "__main__":
    main()
