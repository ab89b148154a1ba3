"""The hardest and easiest frames, with their labels and with what the metric saw in them."""

from collections.abc import Iterator

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from ...core.targets import targets
from ...results.selection import EMPTY, easiest, hardest
from ..frames import draw_tail
from ..views import View, contest, top_regions
from . import shots
from .clips import Track
from .fetching import Frames, Shown, no_picture, origin, setting
from .markup import Markup, note, picture, shortened, tag
from .shots import Mark
from .words import false_alarms, figure, in_words

OF_REGIONS = "m1", "m2", "m3", "v_max"  # these weigh regions, and the others are shown with spots
CHECKED = "v_max", "n_regions"
CHANGED = "the source no longer gives these scores; it has changed, or was read another way"
RIVALS, REGIONS = 20, 5
SPOTS = {
    "likely": "likely target, chosen without labels",
    "rival": f"its strongest rivals, which would be false alarms (up to {RIVALS})",
}
TOP_REGIONS = {"likely": "most target-like region", "rival": f"rivals: the next {REGIONS - 1}"}


def galleries(track: Track, count: int, frames: Frames) -> Iterator[Markup]:
    ds, by = track.ds, track.by
    scale = ds.scale.item() if "scale" in ds.coords and not ds.scale.dims else None
    at = f" at scale {scale}" if scale else ""
    key = {"label": "labelled target"} if "target_digest" in ds.coords else {}
    key |= TOP_REGIONS if by in OF_REGIONS else SPOTS
    clip = track.clip if track.clip in ds.coords else "source"
    chosen = {
        title: [picks.isel(pick=i) for i in range(picks.sizes["pick"])]
        for title, choose in (("Hardest", hardest), ("Easiest", easiest))
        for picks in [choose(ds, count, by=by, clip=str(clip))]
    }
    how = scale, bool(setting(ds, "nested", 0)), setting(ds, "edge_sigma", 1)
    shown = frames.shown([*chosen["Hardest"], *chosen["Easiest"]], how=how)
    for title, rows in chosen.items():
        yield tag("h3", f"{title} frames by {by}{at}")
        if cards := [_card(pick, by, shown[pick.frame.item()]) for pick in rows]:
            yield from (shots.legend(key), tag("div", *cards, class_="frames"))
        else:
            yield note("No frame has a score.")


def _card(pick: xr.Dataset, by: str, frame: Shown | Exception) -> Markup:
    title = f"Frame {pick.frame.item()}, {by} {figure(float(pick[by]))}"
    words, remark = in_words(by, float(pick[by])), ""
    if by == "difficulty" and "presence" in pick and pick.presence < EMPTY:
        words = "probably no target to find"
    if isinstance(frame, Exception):
        shown = no_picture(frame)
    elif not _gives_its_scores(frame.view.label_free(), pick):
        shown = no_picture(CHANGED)
    else:
        shown, remark = _pictures(pick, by, frame, title)
    lines = [tag("b", title), f": {words}. " if words else ". ", remark, tag("div", origin(pick))]
    return tag("figure", shown, tag("figcaption", *lines))


def _pictures(pick: xr.Dataset, by: str, frame: Shown, title: str) -> tuple[Markup, str]:
    """The frame beside close-ups, and a remark on its labels."""
    view, blind, labels = frame.view, frame.view.label_free(), _labels(frame)
    found, outlines = _top_regions(blind) if by in OF_REGIONS else (_spots(blind, pick, by), [])
    if frame.is_masked:
        outlines += shots.outline(view, view.slots, "label")
    marks = [*found[:1], *labels, *found[1:]]
    hit = next((label for label in labels if found and label.holds(found[0])), None)
    near = dict(zip(("likely target", "strongest rival"), found, strict=False))
    remark = ""
    if hit:
        remark = f"The likely target is the labelled {hit.text or 'one'}."
    elif labels and found:
        near = {"labelled target": labels[0]} | near
        remark = f"The likely target is not {'the' if len(labels) == 1 else 'a'} labelled one."
    elif frame.labels_missing:
        remark = f"No labels are drawn: {frame.labels_missing}."
    elif "target_digest" in pick.coords and not labels:
        remark = "Nothing is labelled here."
    side = [
        tag("div", shots.close_up(view, mark, marks, outlines, name), name)
        for name, mark in [*near.items()][: 1 if by in OF_REGIONS else 2]
    ]
    if by in OF_REGIONS:
        side.append(_tail(blind, setting(pick, "p", 95)))
    main = shots.whole(view, marks, outlines, title)
    return tag("div", main, tag("div", *side, class_="side"), class_="card"), remark


def _gives_its_scores(view: View, pick: xr.Dataset) -> bool:
    """Whether a frame still gives its stored scores. Those of windows prove nothing."""
    if not {*CHECKED} & {*pick} or setting(pick, "window", 0) > 0:
        return True
    v = view.ranked_similarities
    again = zip(CHECKED, (v[0] if v.size else np.nan, v.size), strict=True)
    return all(np.isclose(value, pick[name], 1e-4) for name, value in again if name in pick)


def _labels(frame: Shown) -> list[Mark]:
    view, marks = frame.view, []
    for target in targets(view.regions.frame) if view.regions else ():
        name = shortened(frame.classes[target.slot], 40)
        rows, columns = target.box
        y, x = view.y[[rows.start, rows.stop]], view.x[[columns.start, columns.stop]]
        marks.append(Mark("label", y.mean(), x.mean(), np.ptp(y), np.ptp(x), name))
    return marks


def _rings(view: View, centres: np.ndarray) -> list[Mark]:
    size = 3 * view.regions.scale + 3 if view.regions else 0
    return [Mark("rival" if n else "likely", y, x, size, size) for n, (y, x) in enumerate(centres)]


def _spots(view: View, pick: xr.Dataset, by: str) -> list[Mark]:
    """The likely target, and no more rivals than the caption speaks of."""
    count = round(false_alarms(float(pick[by]))) if by == "difficulty" else RIVALS
    return _rings(view, contest(view)[: 1 + min(count, RIVALS)])


def _top_regions(view: View) -> tuple[list[Mark], list[Markup]]:
    ranks, centres = top_regions(view, REGIONS)
    rivals = shots.outline(view, ranks * (ranks > 1), "rival")
    return _rings(view, centres), rivals + shots.outline(view, ranks * (ranks == 1), "likely")


def _tail(view: View, p: float) -> Markup:
    drawing = Figure(figsize=(2.2, 2.2))  # placed by hand, since a layout engine draws it twice
    draw_tail(view, p, drawing.add_axes((0.3, 0.21, 0.67, 0.77)))
    return tag("div", picture(drawing, "The similarities of the regions, by rank"), "all regions")
