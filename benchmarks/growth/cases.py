"""What is timed. A case's name begins with the public name, and its parameters name its inputs."""

from collections.abc import Callable
from typing import NamedTuple

import atrxr
from atrxr import detect, evaluation, imaging, plot, store, video

from . import baselines as plain
from .baselines import drawn
from .inputs import LENGTH, OPTICS

STREAMS = 3  # the growth in memory of a job that need not hold its frames
TARGET = {"r": [1, 2], "k": 16, "contrast": 30, "blur": 0.5}
HALVES = (50, 25, 25)


class Case(NamedTuple):
    job: Callable[..., object]
    baseline: Callable[..., object]
    memory: float = 12


def through(stack):
    """Compute each frame, and keep none."""
    return stack.image.max().compute()


def of_footage(job, baseline=plain.decoding):
    return Case(job, baseline, STREAMS)


def of_result(job):
    return Case(job, plain.evaluating)


def of_figure(job):
    return Case(job, plain.a_line)


def sets_of(videos):
    files = sorted(videos.iterdir())
    return {"train": files[::2], "test": files[1::2]}


# fmt: off
FUNCTIONS = {
    "video.motion": of_footage(lambda footage: video.motion(footage).compute(), plain.correlating),
    "video.residual": of_footage(lambda footage: through(video.residual(footage))),
    "video.every": of_footage(lambda footage: through(video.every(footage, 10))),
    "video.events": of_footage(lambda footage: video.events(footage).compute()),
    "video.duplicates": Case(lambda footage: video.duplicates(footage), plain.decoding),
    "video.clips": Case(lambda scores: video.clips(scores), plain.grouping),
    "video.stretches": Case(lambda scores: video.stretches(scores, frames=50), plain.rolling),
    "split": Case(lambda store: atrxr.split(store, HALVES), plain.decoding),
    "check_split": Case(lambda videos: atrxr.check_split(sets_of(videos), by=False),
                        plain.decoding),
    "detect.find_boxes": of_footage(lambda footage: detect.find_boxes(footage, plain.brightest),
                                    plain.looping),
    "export of frames": Case(lambda store, out: atrxr.export(store, out, format="yolo"),
                             plain.saving),
    "store.score_archive, to append a clip": Case(
        lambda further, copy: store.score_archive(further, copy, append=True),
        plain.scoring_a_clip),
    "store.open_finished": Case(lambda store: atrxr.store.open_finished(store).load(),
                                plain.opening),
    "store.check_whole": Case(lambda store: atrxr.store.check_whole(plain.opening(store)),
                              plain.opening),
    "view, until it listens": Case(lambda scores: atrxr.view(scores).close(), plain.grouping),
    "report of footage": Case(lambda store, out: atrxr.report(store, f"{out}.html"), plain.a_line),
    "report of an evaluation": Case(lambda judged, out: atrxr.report(judged, f"{out}.html"),
                                    plain.a_line),

    "evaluate": Case(lambda labelled, found: atrxr.evaluate(labelled, found, clip="flight"),
                     plain.sorting),
    "evaluate of footage": Case(lambda footage, detections: atrxr.evaluate(footage, detections),
                                plain.decoding),
    "evaluate of a filter": Case(lambda footage: atrxr.evaluate(footage, "top_hat"),
                                 plain.decoding),
    "evaluation.summarize": of_result(lambda result: evaluation.summarize(result, "size")),
    "evaluation.worst_slices": of_result(lambda result: evaluation.worst_slices(result)),
    "evaluation.table": of_result(lambda result: evaluation.table(result)),
    "evaluation.as_text": of_result(lambda result: evaluation.as_text(result)),

    "fit": Case(lambda footage, detections: atrxr.fit(footage, detections), plain.scoring),
    "load_model": Case(lambda saved: atrxr.load_model(saved), plain.parsing_json),
    "Model.save": Case(lambda model, out: model.save(f"{out}.json"), plain.parsing_json),
    "Model.predict": of_footage(
        lambda footage, model, detections: model.predict(footage, detections).compute(),
        plain.scoring),
    "Model.estimate": Case(lambda outputs, model: model.estimate(outputs), plain.summing),
    "score with a model": of_footage(
        lambda footage, model: atrxr.score(footage, model=model).compute(), plain.scoring),
    "Envelope.predict": of_footage(
        lambda footage, model: model.envelope.predict(footage).compute()),
    "Envelope.recall": Case(lambda footage, model: model.envelope.recall(footage), plain.decoding),
    "Envelope.adjust": Case(
        lambda footage, judged, model: model.envelope.adjust({"a": (footage, judged)}),
        plain.decoding),

    "imaging.degrade": of_footage(
        lambda footage: through(imaging.degrade(footage, r=2, blur=0.5, sigma=2))),
    "imaging.insert": of_footage(lambda footage: through(imaging.insert(footage, **TARGET))),
    "imaging.measured_performance": of_footage(
        lambda footage: imaging.measured_performance(footage, **TARGET, p_f=1e-3, clip="frame")),
    "imaging.render": of_footage(
        lambda times, camera: through(imaging.render(camera, 4 * LENGTH * times)), plain.noise),
    "imaging.performance": Case(
        lambda designs: imaging.performance(designs, size=0.3, delta_t=5, r=1000, p_f=1e-9),
        plain.sweeping),
    "imaging.johnson": Case(lambda designs: imaging.johnson(designs, 0.3), plain.sweeping),
    "Camera.from_toml": Case(lambda sheet: imaging.Camera.from_toml(sheet), plain.parsing_toml),
    "Camera.field_of_view": Case(lambda designs: designs.field_of_view, plain.sweeping),
    "Camera.mtf": Case(
        lambda lenses: imaging.Camera(**OPTICS, focal_length=0.025, blur=10 * lenses).mtf(),
        plain.sweeping),

    "plot.precision_recall": of_figure(lambda result: drawn(plot.precision_recall, result)),
    "plot.recall_against": of_figure(lambda result: drawn(plot.recall_against, result)),
    "plot.confusion_matrix": of_figure(lambda result: drawn(plot.confusion_matrix, result)),
    "plot.envelope": of_figure(lambda model: drawn(plot.envelope, model)),
    "plot.mtf": of_figure(lambda camera: drawn(plot.mtf, camera)),
    "plot.ranges": of_figure(lambda grid: drawn(plot.ranges, grid)),
}
# fmt: on

# Each line of the program, and the case of the library that does its work.
JUDGING = "{videos} --targets {labels} --detector {detections}"
COMMANDS = {
    f"evaluate {JUDGING}": "evaluate of footage",
    f"fit {JUDGING} -o {{out}}.json": "fit",
    "score {videos} --model {saved} -o {out}": "score with a model",
    "export {store} --format yolo -o {out}": "export of frames",
    "events {videos}": "video.events",
    "duplicates {videos}": "video.duplicates",
    "split {store} --shares 50,25,25": "split",
    "range {sheet} --r 1000 -o {out}.csv": "imaging.performance",
}
