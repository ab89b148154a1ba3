"""What an evaluation says of single frames, as tables."""

from functools import cache, cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from ..core.targets import BOUNDS, SIDES
from ..evaluation.outcomes import KINDS
from ..evaluation.tables import settings


class Outcomes:
    """The detections and targets of an evaluation's frames. Scores have none."""

    def __init__(self, results: xr.Dataset) -> None:
        self.results, self.exist = results, "detection_score" in results.variables
        self._whole = cache(lambda name: results.variables[name].values)

    @cached_property
    def runs(self) -> dict[int, tuple[str, dict[str, int]]]:
        """The name of each detector, or setting of one, and its position, by its number."""
        numbers, runs = self.results["run_number"].compute(), {}
        for index in np.ndindex(numbers.shape):
            at = dict(zip(map(str, numbers.dims), index, strict=True))
            labels = {dim: self.results[dim].values[i] for dim, i in at.items()}
            name = labels.pop("detector", settings(self.results).get("detector", "detector"))
            parts = [str(name), *(f"{dim} = {label}" for dim, label in labels.items())]
            runs[int(numbers.values[index])] = ", ".join(parts), at
        return runs

    def detections(self, sensor: str, frame: int, run: int) -> pd.DataFrame:
        """A row for each detection of a run in a frame, as `rows` gives them.

        `counts` says whether the score exceeds the threshold.
        """
        at = self._at(sensor, run)
        rows = np.flatnonzero(self._whole("detection_frame") == frame)
        runs, sensors = (self._values(f"detection_{n}", rows) for n in ("run", "sensor"))
        table = self.rows(rows[(runs == run) & (sensors == self._values("sensor_number", at))])
        table["counts"] = table["score"].to_numpy() > self._values("threshold", at).item()
        return table

    def rows(self, rows: NDArray[np.intp]) -> pd.DataFrame:
        """These detections' `frame`, `SIDES`, `class`, `score`, `target`, and one of `KINDS`."""
        names = "frame", *SIDES, "class", "score", "kind", "target"
        columns = {name: self._values(f"detection_{name}", rows) for name in names}
        columns["class"] = self._whole("class")[columns["class"]].astype(object)
        columns["kind"] = np.array(KINDS, object)[columns["kind"]]
        return pd.DataFrame(columns)

    def targets(self, sensor: str, frame: int, run: int) -> pd.DataFrame:
        """The slot (`target`), `SIDES`, `class`, `found` and `found_score` of a frame's targets."""
        at = self._at(sensor, run) | {"frame": self.results.get_index("frame").get_loc(frame)}
        is_present = self._values("present", at).astype(bool).ravel()
        names = *BOUNDS, "target", "target_class", "found", "found_score"
        top, left, bottom, right, *rest = (self._values(n, at).ravel()[is_present] for n in names)
        columns = top, left, bottom - top, right - left, *rest
        titles = *SIDES, "target", "class", "found", "found_score"
        return pd.DataFrame(dict(zip(titles, columns, strict=True)))

    def _at(self, sensor: str, run: int) -> dict[str, int]:
        return self.runs[run][1] | {"sensor": self._whole("sensor").tolist().index(sensor)}

    def _values(self, name: str, at: dict[str, int] | NDArray[np.intp]) -> NDArray[Any]:
        own = self.results.variables[name]
        return (own.isel(at, missing_dims="ignore") if isinstance(at, dict) else own[at]).values
