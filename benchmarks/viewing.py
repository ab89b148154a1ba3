"""The viewer.

In headless Chromium on the same machine. The store has a million frames of random scores, in clips
that are links to one H.264 file of 640×512 at 2 Mbit/s, with a keyframe every 250 frames. Opening
runs from the command's start to a drawn timeline, beside a Bokeh server that sends the same values
as one line. Showing runs from the click or key to a drawn picture with its regions, beside opening
the clip with `open_stack` and saving `plot.frame` as PNG.
"""

import io
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

import av
import numpy as np
from matplotlib.figure import Figure

import atrxr
from tests.viewer.driving import HAS_CHROMIUM, Tab, chromium

from .harness import MissingDataError, Row, aerial_frames, sized

FRAMES, CLIP, GROUP = sized(10**6, 200), sized(1000, 20), sized(250, 5)
PLAIN = """
import sys, xarray
from bokeh.plotting import figure
from bokeh.server.server import Server

def fill(doc):
    values = xarray.open_zarr(sys.argv[1], chunks=None).m2[0, :, 0]
    plot = figure(width=1200, height=220)
    plot.line(values.frame.values, values.values)
    doc.add_root(plot)

server = Server(fill, address="127.0.0.1", port=0)
print(f"Open http://localhost:{server.port}/", flush=True)
server.run_until_shutdown()
"""
STOPWATCH = """(() => {
  for (const name of ["pointerup", "keydown"])
    document.addEventListener(name, (e) => { window.began = e.timeStamp; window.took = 0 }, true);
  model("pixels").properties.data.change.connect(() => window.sent = true);
  view("picture").repainted.connect(() => {
    if (window.sent) requestAnimationFrame(() => window.took = performance.now() - window.began);
    window.sent = false;
  });
})()"""


def write_clip(path: Path) -> None:
    """Aerial frames that slide sideways and change at each keyframe, under a sensor's noise."""
    scenes, rng = aerial_frames(20), np.random.default_rng(0)
    noise = rng.normal(0, 2, (7, *scenes.shape[1:]))
    with av.open(path, "w") as container:
        options = {"preset": "veryfast", "b": "2M", "g": str(GROUP), "sc_threshold": "0"}
        stream = container.add_stream("libx264", 30, options)
        stream.codec_context.height, stream.codec_context.width = scenes.shape[1:]
        for number in range(CLIP):
            image = np.roll(scenes[number // GROUP % len(scenes)], number, 1) + noise[number % 7]
            frame = av.VideoFrame.from_ndarray(image.clip(0, 255).astype("uint8"), "gray")
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def write_store(folder: Path) -> Path:
    names = [folder / f"clip_{number}.mp4" for number in range(FRAMES // CLIP)]
    write_clip(names[0])
    for name in names[1:]:
        os.link(names[0], name)
    frames, rng = np.arange(FRAMES), np.random.default_rng(0)
    real = atrxr.score(atrxr.open_stack(names[0]).isel(frame=[0])).compute()
    many = real.isel(frame=np.zeros(FRAMES, int)).assign_coords(frame=frames)
    many["source"].values[0] = np.array([*map(str, names)], object)[frames // CLIP]
    many["source_frame"].values[0] = frames % CLIP
    many = many.map(lambda values: values.copy(data=rng.random(values.shape)), keep_attrs=True)
    atrxr.write(many.chunk(frame=10_000), folder / "scores.zarr")
    return folder / "scores.zarr"


@contextmanager
def opened(browser: object, *arguments: object) -> Iterator[tuple[Tab, float]]:
    """A server's page once it is drawn, and the seconds since its command began."""
    start, command = time.perf_counter(), [sys.executable, *map(str, arguments)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            tab = Tab(browser, server.stdout.readline().split()[1])
            yield tab, time.perf_counter() - start
        finally:
            server.terminate()  # a background job ignores Ctrl-C
            server.communicate()


def plainly(clip: Path, frame: int) -> float:
    start, figure = time.perf_counter(), Figure()
    atrxr.plot.frame(atrxr.open_stack(clip).isel(frame=frame), 3, 5, ax=figure.add_subplot())
    figure.savefig(io.BytesIO(), format="png")
    return time.perf_counter() - start


def shown(tab: Tab) -> tuple[float, int]:
    """The seconds that the last click or key took, and the frame of its clip that it showed."""
    seconds = tab.until("window.took") / 1000
    assert "No picture" not in tab.get("model('facts').text")
    return seconds, tab.get("model('number').value") % CLIP


def figures() -> Iterator[Row]:
    if not HAS_CHROMIUM:
        raise MissingDataError("needs chromium and chromedriver on the PATH")
    with tempfile.TemporaryDirectory() as name, chromium() as browser:
        yield from measured(browser, write_store(Path(name)))


def measured(browser: object, store: Path) -> Iterator[Row]:
    clicks, steps, rng = [], [], np.random.default_rng(1)
    with opened(browser, "-m", "atrxr", "view", store) as (tab, opening):
        tab.says("facts", "frame")
        tab.get(STOPWATCH)
        for frame in rng.integers(FRAMES, size=sized(20, 2)):
            tab.click((int(frame), 0.5))
            clicks.append(shown(tab))
            tab.key("\ue014")  # the right arrow
            steps.append(shown(tab))
    with opened(browser, "-c", PLAIN, store) as (_, plain):
        beside = f"{plain:.1f} s as one line"
    yield Row(f"Opening {FRAMES:,} frames", opening, "s", beside, at_most=5)
    for what, taken in ("a click into another clip", clicks), ("a step", steps):
        seconds = [each for each, _ in taken]
        peer = median(plainly(store.with_name("clip_0.mp4"), frame) for _, frame in taken)
        beside = f"slowest of {len(taken)}: {max(seconds):.2f} s; {peer:.2f} s with `plot.frame`"
        yield Row(
            f"Showing a frame after {what}, median", median(seconds), "s", beside, at_most=0.3
        )
