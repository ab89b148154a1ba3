"""What an evaluation says of single frames, as tables."""

from functools import cached_property

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import NDArray

from ..core.targets import BOUNDS, SIDES
from ..evaluation.outcomes import KINDS
from ..evaluation.tables import settings

DETECTIONS = "detector", *SIDES, "class", "score", "kind", "target", "counts"
TARGETS = "detector", "target", *SIDES, "class", "found", "found_score"


class Outcomes:
    """The detections and targets of an evaluation's frames. Scores have none."""

    def __init__(self, results: xr.Dataset) -> None:
        self.results, self.exist = results, "detection_score" in results.variables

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

    def detections(self, sensor: str, frame: int) -> pd.DataFrame:
        """A row for each of a frame's detections, with the columns `DETECTIONS`.

        `kind` is one of `KINDS`, and `counts` says whether the score exceeds the threshold.
        """
        if not self.exist:
            return pd.DataFrame(columns=DETECTIONS)
        own = self._at(["sensor_number", "threshold"], sensor)
        rows = np.flatnonzero(self._frames == frame)
        table = self.rows(rows)
        table = table[table["sensor"] == own["sensor_number"].item()]
        limits = {n: own["threshold"].isel(at).values.item() for n, (_, at) in self.runs.items()}
        table = table[table["run"].isin(limits)]
        table = table.assign(counts=table["score"] > table["run"].map(limits))
        return table[[*DETECTIONS]].reset_index(drop=True)

    def rows(self, rows: NDArray[np.intp]) -> pd.DataFrame:
        """These detections, with the numbers of their `run` and `sensor`, and their `frame`."""
        names = "run", "sensor", "frame", *SIDES, "class", "score", "kind", "target"
        columns = xr.Dataset({n: self.results.variables[f"detection_{n}"][rows] for n in names})
        table = columns.compute().to_pandas()
        table["class"] = self.results["class"].values[table["class"]]
        table["kind"] = np.array(KINDS, object)[table["kind"]]
        return table.assign(detector=table["run"].map({n: r[0] for n, r in self.runs.items()}))

    def targets(self, sensor: str, frame: int) -> pd.DataFrame:
        """A row for each detector and each of a frame's targets, with the columns `TARGETS`."""
        if not self.exist:
            return pd.DataFrame(columns=TARGETS)
        names = [*BOUNDS, "present", "target_class", "found", "found_score"]
        own = self._at(names, sensor, frame=self.results.get_index("frame").get_loc(frame))
        table = pd.concat(
            own.isel(at).to_dataframe().reset_index().assign(detector=name)
            for name, at in self.runs.values()
        )
        table = table[table["present"].astype(bool)].reset_index(drop=True)
        top, left, bottom, right = (table[name] for name in BOUNDS)
        table = table.assign(top=top, left=left, height=bottom - top, width=right - left)
        table["class"] = table["target_class"]
        return table[[*TARGETS]]

    def _at(self, names: list[str], sensor: str, **places: object) -> xr.Dataset:
        places["sensor"] = self.results["sensor"].values.tolist().index(sensor)
        variables = self.results.variables
        return xr.Dataset(
            {n: variables[n].isel(places, missing_dims="ignore") for n in names}
        ).compute()

    @cached_property
    def _frames(self) -> NDArray[np.integer]:
        return self.results.variables["detection_frame"].values
