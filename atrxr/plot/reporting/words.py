"""What a score means, in words and numbers that a person can use."""

import math

import xarray as xr

MEANINGS = {
    "difficulty": "Difficulty says how many false alarms a simple detector would raise if set to "
    "half the strength of the frame's likeliest target: 0 is none, 0.16 one, 0.5 about 15 and 0.75 "
    "about 250.",
    "risk": "Risk is the share of a frame's targets and detections that the fitted detector is "
    "expected to get wrong, from 0 (all found, no false alarm) to 1 (nothing right).",
    "error": "A frame's error is the share of its targets and detections that the detector got "
    "wrong, weighed by their scores, from 0 (all surely found, no false alarm) to 1.",
    "m1": "m1 is 1 over the number of regions that look like a target: 1 is a lone candidate, and "
    "0.1 is ten of them, so lower is harder.",
    "m2": "m2 says how far the most target-like region stands out from the bulk of them: near 1 "
    "it is far ahead, and at 0.2 they are up to 80% as target-like, so lower is harder.",
    "m3": "m3 says by how much the few most target-like regions top the others, in contrast and "
    "edge strength as parts of the gray range, so lower is harder.",
}


def meaning(scores: xr.DataArray) -> str:
    """One sentence on a metric."""
    if scores.name in MEANINGS:
        return MEANINGS[str(scores.name)]
    about, units = scores.attrs.get("long_name", "a score of each frame"), scores.attrs.get("units")
    units = "" if units in (None, "1") else f", in {units}"
    direction = scores.attrs.get("higher_is", "neither")
    way = "" if direction == "neither" else f"; higher is {direction}"
    return f"{scores.name}: {about}{units}{way}."


def in_words(name: str, value: float) -> str:
    """What one value amounts to, or "" if the number says it best."""
    if not math.isfinite(value):
        return ""
    if name == "difficulty" and 0 <= value < 1:
        if (alarms := false_alarms(value)) < 0.5:
            return "no false alarm"
        return f"about {counted(round(float(f'{alarms:.2g}')), 'false alarm')}"
    if name in ("risk", "error"):
        return f"{value:.0%} {'expected to go' if name == 'risk' else 'went'} wrong"
    if name == "m1" and value > 0:
        return counted(round(1 / value), "target-like region")
    if name == "m2":
        return f"the bulk of the regions are up to {1 - value:.0%} as target-like as the best"
    return ""


def false_alarms(difficulty: float) -> float:
    return (1 - difficulty) ** -4 - 1


def counted(count: float, thing: str) -> str:
    return f"{count:,.0f} {thing}" + ("es" if thing.endswith("s") else "s") * bool(count != 1)


def figure(value: float) -> str:
    if not math.isfinite(value):
        return "-"
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"
