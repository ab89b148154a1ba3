"""Rewrite the table of docs/validation.md: ``python -m benchmarks._validation``."""

import re
from pathlib import Path

import xarray as xr

import atrxr
from atrxr.detect import validate

from ._accuracy import people
from .harness import data_folder

PAGE = Path(__file__).parents[1] / "docs/validation.md"


def drone_ir() -> xr.Dataset:
    folder = data_folder() / "drone-ir"
    ds = atrxr.open_stack(folder / "videos", targets=folder / "boxes.csv", box_origin=1, scales=3)
    return validate(ds, max_frames=510)


def hit_uav() -> xr.Dataset:
    return validate(people(), clip="frame")


def cells(row: xr.Dataset) -> list[str]:
    if row.rho.isnull():
        return ["undefined", "", ""]
    rho, low, high, shift, noise = (
        f"{row[name].item():.2f}".replace("-", "−").replace("nan", "undefined")
        for name in ("rho", "low", "high", "shift_stability", "noise_stability")
    )
    return [f"{rho} ({low} to {high})", f"{shift}, {noise}", f"{row.frames.item()}"]


def main() -> None:
    tables = [table().squeeze(["sensor", "scale"]) for table in (drone_ir, hit_uav)]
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
    page = PAGE.read_text("utf-8")
    PAGE.write_text(re.sub(r"^\| Metric \|.*\n(\|.*\n)*", text, page, flags=re.M), "utf-8")


if __name__ == "__main__":
    main()
