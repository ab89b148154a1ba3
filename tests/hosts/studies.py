"""What users do, from an archive at a path or URL to results beside it.

Each study takes that place and the arguments that a command needs for the cluster, and returns
Datasets, tables or text by name.
"""

import io

import av
import fsspec
import imagecodecs
import numpy as np
import pandas as pd
from click.testing import CliRunner
from distributed import Client

import atrxr
from atrxr import demo, detect, imaging
from atrxr.cli import main
from atrxr.io import lazy
from atrxr.store import grid, score_archive

ON_S3 = "s3://bucket/archive"
FLIGHTS, FRAMES, SHAPE = 4, 8, (48, 64)
PATTERN = "{flight}_{number}"


def write_archive(folder):
    """Stills with boxes, masks and detections, and a clip."""
    for name in "frames", "masks", "found_masks":
        (folder / name).mkdir()
    tables = []
    for flight in range(FLIGHTS):
        scene = demo.scene(FRAMES, SHAPE, seed=flight)
        names = np.array([f"f{flight}_{frame}.png" for frame in range(FRAMES)])
        for name, image, mask in zip(names, scene.images["mwir"], scene.masks, strict=True):
            pictures = {"frames": image, "masks": mask * 255, "found_masks": (image > 140) * 255}
            for kind, picture in pictures.items():
                imagecodecs.imwrite(folder / kind / name, picture.astype(np.uint8))
        tables.append(scene.boxes.assign(file=names[scene.boxes.frame]).drop(columns="frame"))
    (boxes := pd.concat(tables)).to_csv(folder / "boxes.csv", index=False)
    random = np.random.default_rng(0)
    found = boxes.assign(x=boxes.x + random.choice([0, 0, 1, 6], len(boxes)))
    found.assign(score=random.random(len(boxes))).to_csv(folder / "found.csv", index=False)
    with av.open(folder / "clip.mp4", "w") as container:
        stream = container.add_stream("mpeg4", 10, height=SHAPE[0], width=SHAPE[1], gop_size=6)
        for image in demo.scene(20, SHAPE).images["mwir"]:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "gray")))
        container.mux(stream.encode())
    return folder


def use_small_pieces(patch=setattr):
    """Have a small archive make several chunks and blocks."""
    patch(lazy, "CHUNK_PIXELS", FRAMES * SHAPE[0] * SHAPE[1])
    patch(grid, "MIN_FRAMES", FRAMES)


def run(study, root, scheduler=None):
    """Return a study's results, in which the archive's own place is left out."""
    if study.__name__.endswith("commands"):
        results = study(root, f"--scheduler {scheduler}" if scheduler else "")
    elif scheduler:
        with Client(scheduler):
            results = study(root)
    else:
        results = study(root)
    return {name: _placeless(result, root) for name, result in results.items()}


def _placeless(result, root):
    if isinstance(result, str):
        return result.replace(root, "")
    result = result.drop_vars(["source_size", "source_modified"], errors="ignore")
    if "source" in result:
        result["source"] = result.source.astype(object).str.replace(root, "", regex=False)
    return result


def command(line):
    result = CliRunner().invoke(main, line, catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def stored(path):
    return atrxr.store.open_finished(path).compute(scheduler="sync")


def text(path):
    with fsspec.open(path, "rt") as file:
        return file.read()


def scoring(root):
    score_archive(f"{root}/frames", f"{root}/stills.zarr")
    atrxr.write(atrxr.score(atrxr.open_stack(f"{root}/clip.mp4")), f"{root}/clip.zarr")
    residual = atrxr.video.residual(atrxr.open_stack(f"{root}/clip.mp4"), lag=2)
    return {
        "stills": stored(f"{root}/stills.zarr"),
        "clip": stored(f"{root}/clip.zarr"),
        "residual": atrxr.score(residual, "m2").compute(),
    }


def evaluating(root):
    boxed = atrxr.open_stack(f"{root}/frames", targets=f"{root}/boxes.csv")
    masked = atrxr.open_stack(f"{root}/frames", targets=f"{root}/masks")
    return {
        "file": atrxr.evaluate(boxed, f"{root}/found.csv", by="difficulty", resamples=20).compute(),
        "built-in": atrxr.evaluate(boxed, "top_hat", resamples=20).compute(),
        "masks": atrxr.evaluate(masked, f"{root}/found_masks", resamples=20).compute(),
    }


def predicting(root):
    stack = atrxr.open_stack(f"{root}/frames/f0_*")
    return {"p_d": detect.predict(stack, r=[1, 2], k=16, contrast=30, p_f=0.01).compute()}


def degrading(root):
    stack = atrxr.open_stack(f"{root}/frames", targets=f"{root}/boxes.csv", scales=3)
    study = imaging.degrade(stack, r=[1, 2], sigma=[0, 4], quantize=True)
    atrxr.write(atrxr.score(study, ["m2", "scr"]), f"{root}/study.zarr")
    found = atrxr.evaluate(study, "top_hat", threshold=30, resamples=0)
    return {"scores": stored(f"{root}/study.zarr"), "evaluation": found.compute()}


def scoring_commands(root, cluster):
    command(f"score {root}/frames -o {root}/s.zarr --targets {root}/boxes.csv {cluster}")
    command(f"score {root}/clip.mp4 -o {root}/c.zarr {cluster}")
    command(f"score {root}/clip.mp4 -o {root}/r.zarr --residual --lag 2 {cluster}")
    command(f"export {root}/s.zarr -o {root}/hardest.csv --hardest 5")
    command(f"report {root}/s.zarr -o {root}/report.html")
    shares = f"--pattern {PATTERN} --clip flight --shares 50,25,25"
    command(f"split {root}/frames {shares} -o {root}/split.csv {cluster}")
    return {
        **{name: stored(f"{root}/{name}.zarr") for name in "scr"},
        "hardest": pd.read_csv(io.StringIO(text(f"{root}/hardest.csv")))[["source", "m2"]].to_csv(),
        "pictures": str(text(f"{root}/report.html").count("data:image")),
        "split": text(f"{root}/split.csv"),
    }


def judging_commands(root, cluster):
    frames = f"{root}/frames --pattern {PATTERN} --clip flight {cluster}"
    boxed, found = f"{frames} --targets {root}/boxes.csv", f"--detector {root}/found.csv"
    masked = f"{frames} --targets {root}/masks --detector {root}/found_masks"
    results = {
        "file": command(f"evaluate {boxed} {found} -o {root}/e.zarr -o {root}/e.md"),
        "built-in": command(f"evaluate {boxed} --detector top_hat --resamples 20"),
        "masks": command(f"evaluate {masked} --resamples 20"),
        "fit": command(f"fit {boxed} {found} --iou 0.5 -o {root}/model.json"),
        "validate": command(f"validate {boxed} --metric m2 --detector top_hat --resamples 20"),
    }
    model = f"--metric m2 --model {root}/model.json {found}"
    command(f"score {root}/frames {model} -o {root}/m.zarr {cluster}")
    stores = {name: stored(f"{root}/{name}.zarr") for name in "em"}
    return {**results, **stores, "table": text(f"{root}/e.md")}


ALL = scoring, evaluating, predicting, degrading, scoring_commands, judging_commands
