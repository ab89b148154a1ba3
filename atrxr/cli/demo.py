import itertools
import os
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    import xarray as xr

DETECTOR, THRESHOLD = "top_hat", 92
CLIPS, FRAMES = 12, 8  # that it is judged on
CAMERA = """\
shape = [512, 640]
pitch = 12e-6
focal_length = [0.014, 0.025, 0.05]
f_number = 1.0
wavelength = 10e-6
netd = 0.04
frame_rate = 30
"""


@click.command("demo")
def command() -> None:
    """Score made-up clips, judge a detector, predict its failures, and find a camera's range."""
    from .. import demo, open_stack

    folder = _new_folder("atrxr-demo")
    archive = open_stack(demo.write_archive(folder), targets=folder / "boxes.csv")
    _score(archive, folder)
    labelled = _labelled_clips()
    _judge(labelled, folder)
    _predict(labelled, archive.sel(sensor="mwir"), folder)
    _reach(folder)


def _score(archive: "xr.Dataset", folder: Path) -> None:
    from .. import easiest, hardest, report, score, write

    click.echo("1. How hard is each frame? Two sensors watch two targets as the clutter rises.")
    write(score(archive), store := folder / "scores.zarr")
    for sensor, choose in itertools.product(archive.sensor.values, (easiest, hardest)):
        pick = choose(store, 1, sensor=sensor)
        frame, value = pick.frame.item(), pick.difficulty.item()
        click.echo(f"   {sensor}  {choose.__name__}  frame {frame:2}  difficulty {value:.2f}")
    report(store, page := folder / "report.html")
    click.echo(f"   Open {page}")


def _judge(labelled: "xr.Dataset", folder: Path) -> None:
    from .. import evaluate, report

    click.echo(f"\n2. How good is a detector? A top-hat filter, on {CLIPS} other labelled clips.")
    result = evaluate(labelled, DETECTOR, threshold=THRESHOLD, clip="clip")
    for name, words in ("p_d", "P_D"), ("false_alarms_per_frame", "false alarms a frame"):
        value, low, high = (result[name + end].item() for end in ("", "_low", "_high"))
        click.echo(f"   {words} {value:.2f} (95%: {low:.2f} to {high:.2f})")
    report(result, page := folder / "evaluation.html", stack=labelled)
    click.echo(f"   Open {page}")


def _predict(labelled: "xr.Dataset", archive: "xr.Dataset", folder: Path) -> None:
    from .. import evaluate, fit, hardest

    click.echo("\n3. Where will it fail? A model learns that, and ranks the first clip unseen.")
    model = fit(labelled, DETECTOR, threshold=THRESHOLD, clip="clip")
    model.save(saved := folder / "model.json")
    picks = hardest(model.predict(archive), 3)
    errors = evaluate(archive, DETECTOR, threshold=THRESHOLD, resamples=0).error
    for frame, risk in zip(picks.frame.values, picks.risk.values, strict=True):
        error = errors.sel(frame=frame).item()
        click.echo(f"   mwir  frame {frame:2}  risk {risk:.2f}  true error {error:.2f}")
    click.echo(f"   It is saved as {saved}")


def _reach(folder: Path) -> None:
    from .. import demo, imaging

    click.echo("\n4. How far does a camera see a drone of 0.3 m and 5 K, at one alarm an hour?")
    (sheet := folder / "camera.toml").write_text(CAMERA)
    camera = imaging.Camera.from_toml(sheet)
    grid = imaging.performance(camera, size=0.3, delta_t=5, extinction=2e-4, alarms_per_hour=1)
    for lens, reach in zip(grid.focal_length.values, grid.max_range.values, strict=True):
        click.echo(f"   {1000 * lens:.0f} mm lens  {reach:4.0f} m")
    demo.sweep_figure().savefig(figure := folder / "roc.png")
    click.echo(f"   Try `atrxr range {sheet}`. {figure} trades range against noise.")


def _labelled_clips() -> "xr.Dataset":
    import numpy as np

    from .. import demo, open_stack

    scenes = [demo.scene(FRAMES, seed=1 + clip) for clip in range(CLIPS)]
    images = np.concatenate([scene.images["mwir"] for scene in scenes])
    stack = open_stack({"mwir": images}, targets=np.concatenate([scene.masks for scene in scenes]))
    return stack.assign_coords(clip=stack.frame // FRAMES)


def _new_folder(stem: str) -> Path:
    names = itertools.chain([stem], (f"{stem}-{number}" for number in itertools.count(2)))
    folder = next(Path(name) for name in names if not os.path.lexists(name))
    folder.mkdir()
    return folder
