import re
from pathlib import Path

import xarray as xr

import atrxr


def test_the_demo_tells_its_story_in_a_new_folder(run):
    Path("atrxr-demo").mkdir()
    output = run("demo")
    assert not any(Path("atrxr-demo").iterdir())
    folder = Path("atrxr-demo-2")

    difficulty = xr.open_zarr(folder / "scores.zarr").difficulty.sel(scale=3).load()
    found = re.findall(r"(\w+)  (easiest|hardest)  frame +(\d+)", output)
    assert len(found) == 4
    for sensor, word, frame in found:
        row = difficulty.sel(sensor=sensor)
        assert row[int(frame)] == (row.min() if word == "easiest" else row.max())
        assert (int(frame) < 20) == (word == "easiest")

    p_d, low, high = map(float, re.search(r"P_D (\S+) \(95%: (\S+) to (\S+)\)", output).groups())
    assert 0.5 < low < p_d < high <= 1

    risk = atrxr.load_model(folder / "model.json").predict({"mwir": folder / "mwir"}).risk
    riskiest = int(re.search(r"frame +(\d+)  risk", output)[1])
    assert riskiest == risk.idxmax("frame").compute().item() > 20

    assert "25 mm lens  1514 m" in output
    assert "0.025" in run("range", str(folder / "camera.toml"))
    for page in "report.html", "evaluation.html":
        assert "<img " in (folder / page).read_text("utf-8")
    assert (folder / "roc.png").read_bytes().startswith(b"\x89PNG")
