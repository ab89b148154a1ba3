"""Rewrite the table of docs/validation.md: ``python -m benchmarks._validation``."""

import re
from pathlib import Path

import xarray as xr

from atrxr.detect import validate

from ._data import drone_ir, people
from .harness import is_trial, sized

PAGE = Path(__file__).parents[1] / "docs/validation.md"


def cells(row: xr.Dataset) -> list[str]:
    if row.rho.isnull():
        return ["undefined", "", ""]
    rho, low, high, shift, noise = (
        f"{row[name].item():.2f}".replace("-", "−").replace("nan", "undefined")
        for name in ("rho", "low", "high", "shift_stability", "noise_stability")
    )
    return [f"{rho} ({low} to {high})", f"{shift}, {noise}", f"{row.frames.item()}"]


def main() -> None:
    tables = [
        validate(drone_ir(scales=3), max_frames=sized(510, 5)).squeeze(["sensor", "scale"]),
        validate(people(), clip="frame", max_frames=sized(1000, 5)).squeeze(["sensor", "scale"]),
    ]
    order = tables[0].sortby(-(tables[0].rho.fillna(-1) + tables[1].rho.fillna(-1)))
    lines = [
        "| Metric | Higher is |"
        + "".join(f" {name} rho | Shift, noise | Frames |" for name in ("drone-ir", "hit-uav")),
        "|---" * 8 + "|",
    ]
    for row in order.coords.to_dataset().to_dataframe().itertuples():
        name, direction = row.Index, row.higher_is
        mark = " †" * row.uses_targets + " ‡" * (name in ("difficulty", "presence"))
        figures = [cell for table in tables for cell in cells(table.sel(metric=name))]
        lines.append(f"| `{name}`{mark} | {direction} | {' | '.join(figures)} |")
    text = "\n".join(lines) + "\n"
    print(text)
    page, count = re.subn(r"^\| Metric \|.*\n(\|.*\n)*", text, PAGE.read_text("utf-8"), flags=re.M)
    assert count == 1, f"{PAGE} has {count} such tables"
    if not is_trial():
        PAGE.write_text(page, "utf-8")


if __name__ == "__main__":
    main()
