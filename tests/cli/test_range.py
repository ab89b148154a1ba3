import pandas as pd
import pytest
import xarray as xr
from click.testing import CliRunner

from atrxr.cli import main

SHEET = """\
shape = [512, 640]
pitch = 12e-6
focal_length = [0.014, 0.025]
f_number = 1
wavelength = 10e-6
netd = 0.04
frame_rate = 30
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "sheets").mkdir()

    def run(text, options=""):
        (tmp_path / "sheets/camera.toml").write_text(text, "utf-8")
        return CliRunner().invoke(main, ["range", "sheets/camera.toml", *options.split()])

    return run


def test_the_table_has_units_and_states_its_defaults(run):
    output = run(SHEET, "--size 0.3x0.3 --delta-t 5").output
    assert "max_range (m)" in output and " 1514 " in output
    assert "Assumed by default: extinction, alarms_per_hour." in output


def test_options_take_the_place_of_the_files_scenario(run, tmp_path):
    (tmp_path / "sheets/air.csv").write_text("range_km,tau\n1,0.62\n2,0.45\n")
    sheet = f"\ufeff[camera]\n{SHEET}[scenario]\nsize = 0.3\ndelta_t = 5\ntransmission = 'air.csv'"
    assert " 1514 " not in (output := run(sheet).output) and "air.csv" in output
    assert " 1514 " in run(sheet, "--extinction 2e-4").output
    assert "beyond 2000 m" in run(sheet, "--confirm 3/5 --delta-t 50").output


def test_saving(run, tmp_path):
    sheet = SHEET.replace("0.04", "{'=a-b' = 0.04, c = 0.02}")
    options = "--r 1000:2000:3 -o t.csv -o t.md -o t.png -o t.zarr"
    assert run(sheet, options).exit_code == 0
    table, grid = pd.read_csv("t.csv"), xr.open_zarr("t.zarr")
    assert table["p_d"].tolist() == pytest.approx(grid.p_d.values.ravel().tolist())
    assert set(table.sensor) == {"'=a-b", "c"} and grid.max_range.units == "m"
    assert "| max_range (m) |" in (tmp_path / "t.md").read_text()
    assert (tmp_path / "t.png").read_bytes().startswith(b"\x89PNG")
    assert "exists" in run(sheet, options).output


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("focal_length", "focal_lenght", "unknown key 'focal_lenght'; did you mean focal_length?"),
        ("netd = 0.04\n", "", "the camera needs netd"),
        ("12e-6", "12 um", "'pitch = 12 um'"),
        ("12e-6", "'12e-6'", "pitch must be numbers"),
        ("12e-6", "12", "pitch must be in metres"),
        ("[0.014, 0.025]", "[0.014, [1]]", "focal_length must be"),
        ("= 30", "= 30\nextinction = 0.2", "extinction must be per metre"),
        ("frame_rate = 30", "", "needs the camera's frame_rate"),
    ],
)
def test_faults_name_the_file_and_the_key(run, old, new, message):
    result = run(SHEET.replace(old, new))
    assert result.exit_code == 1 and "camera.toml: " in result.output and message in result.output
