"""The errors of `video.motion` on clips filmed from HIT-UAV: python -m benchmarks._motion"""

import tempfile
from functools import partial
from pathlib import Path

import cv2
import numpy as np

import atrxr
from atrxr import video

from ._footage import camera, film, spot, true_motion
from ._video import encode
from .harness import aerial_files, aerial_frames, sized

SHAPE, FRAMES = (256, 320), sized(5, 2)
PATHS = {
    "drift": lambda n: (0.13 * n, -0.31 * n, 0, 1),
    "pan": lambda n: (-1.7 * n, 3.4 * n, 0, 1),
    "fast pan": lambda n: (21.3 * (n - 2), -47.6 * (n - 2), 0, 1),
    "turn and zoom": lambda n: (1.2 * n, -2.3 * n, 3.0 * n, 1.03**n),
}


def with_text(frames, rng):
    for frame in frames:
        ink = np.zeros(SHAPE, "u1")
        for row in 16, 36, 248:
            cv2.putText(ink, "2031-05-06 12:00:07 N52.1 ALT 130", (4, row), 0, 0.5, 255, 1)
        cv2.drawMarker(ink, (160, 128), 255, markerSize=40)
        frame[ink > 127] = 255
    return frames


def compressed(frames, rng, preset="medium", crf=23):
    with tempfile.TemporaryDirectory() as folder:
        noisy = (frames + rng.normal(0, 2, frames.shape)).round().clip(0, 255).astype("u1")
        return (
            atrxr.open_stack(encode(noisy, Path(folder, "clip.mp4"), preset, crf)).image[0].values
        )


def displacement(frame, source):
    """How far a frame's picture lies from that which was compressed into it, by OpenCV's ECC."""
    pair, start = (source.astype("f4"), frame.astype("f4")), np.eye(2, 3, dtype="f4")
    return cv2.findTransformECC(*pair, start, cv2.MOTION_TRANSLATION, (3, 6, 0), None, 3)[1][:, 2]


FLAWS = {
    "none": lambda frames, rng: frames,
    "gain": lambda frames, rng: (
        frames * rng.uniform(0.5, 1.5, (FRAMES, 1, 1)) + rng.normal(0, 30, (FRAMES, 1, 1))
    ),
    "noise of 10": lambda frames, rng: frames + rng.normal(0, 10, frames.shape),
    "16 bits": lambda frames, rng: (7000 + frames / 4 + rng.normal(0, 1.5, frames.shape)).astype(
        "u2"
    ),
    "H.264 at CRF 18": partial(compressed, crf=18),
    "H.264 at CRF 23": compressed,
    "H.264 at CRF 23, veryfast": partial(compressed, preset="veryfast"),
    "text": with_text,
    "text in H.264": lambda frames, rng: compressed(with_text(frames, rng), rng),
    "fixed pattern of 8": lambda frames, rng: frames + rng.normal(0, 8, SHAPE),
    "columns of 3": lambda frames, rng: frames + rng.normal(0, 3, SHAPE[1]),
    "columns of 15": lambda frames, rng: frames + rng.normal(0, 15, SHAPE[1]),
    "target": lambda frames, rng: (
        frames + [200 * spot(99 + 3 * n, 99, 9, SHAPE) for n in range(FRAMES)]
    ),
}


def main() -> None:
    pictures, rng = aerial_frames(17)[: sized(None, 1)], np.random.default_rng(0)
    print(
        "path, flaw: NaN of all; 95th percentile and largest error of shift; of rotation; of zoom"
    )
    for name, path in [*PATHS.items()][: sized(None, 1)]:
        transforms = camera(path, FRAMES, pictures[0], SHAPE)
        clips = [film(picture, transforms, SHAPE) for picture in pictures]
        for flaw, spoil in FLAWS.items():
            spoilt = [spoil(clip.copy(), rng) for clip in clips]
            found = video.motion(spoilt).to_dataarray().values
            errors = found.reshape(4, -1, FRAMES)[..., 1:] - true_motion(transforms, SHAPE)[:, None]
            shift, turn, zoom = np.hypot(*errors[:2]), *np.abs(errors[2:])
            print(
                f"{name}, {flaw}: {np.isnan(shift).sum()} of {shift.size}; "
                f"{np.nanpercentile(shift, 95):.3f} {np.nanmax(shift):.3f}; "
                f"{np.nanmax(turn):.3f}; {np.nanmax(zoom):.4f}"
            )
            if flaw.startswith("H.264"):
                off = [list(map(displacement, *pair)) for pair in zip(spoilt, clips, strict=True)]
                steps = np.linalg.norm(np.diff(off, axis=1), axis=2)
                print(f"    the codec's own: {np.percentile(steps, 95):.3f}")
    unrelated = np.arange(sized(100, 3)) * 37 % len(aerial_files())
    stills = video.motion(aerial_frames()[unrelated]).shift_x.values
    print("unrelated frames that are given a motion:", np.flatnonzero(np.isfinite(stills)))


if __name__ == "__main__":
    main()
