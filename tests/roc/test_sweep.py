import itertools
import subprocess
import sys

import numpy as np
import pytest
import xarray as xr
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import atrxr
from atrxr import roc
from atrxr.roc import grids, normal

from .cases import MATCHED, close

POINT = {"l": 6, "n": 16, "r": 2, "sigma": 2, "contrast": 3, "k": 64}


def large(size=1000):
    values = np.linspace(1, 5, size)
    return roc.sweep(r=values, sigma=values, contrast=values, k=64, p_f=[1e-6, 1e-3])


@pytest.mark.parametrize(("l", "p_f", "p_d", "log_p_miss"), MATCHED)
def test_reference(l, p_f, p_d, log_p_miss):
    grid = roc.sweep(l=l, p_f=p_f)
    close([grid.p_d, grid.log_p_miss], [p_d, log_p_miss])


def test_a_grid_is_labelled():
    grid = roc.sweep(r=[1, 2, 4], sigma=[1, 2], contrast=3, k=64, p_f=[1e-6, 1e-3])
    assert grid.p_d.dims == grid.log_p_miss.dims == ("r", "sigma", "p_f")
    assert (grid.l.dims, grid.n.dims, grid.k.dims) == (("r", "sigma"), ("r",), ())
    assert not grid.chunks
    close(grid.p_d.sel(r=4, sigma=2), stats.norm.sf(stats.norm.isf([1e-6, 1e-3]) - 3))
    assert all({"long_name", "units"} <= v.attrs.keys() for v in grid.variables.values())


def test_every_choice_of_inputs_is_solved_or_refused():
    for names in itertools.chain(*(itertools.combinations(POINT, i) for i in range(7))):
        inputs, has = {name: POINT[name] for name in names}, set(names).issuperset
        if not (has(["l"]) or (has(["sigma", "contrast"]) and (has(["n"]) or has(["r", "k"])))):
            with pytest.raises(ValueError, match="do not determine l"):
                roc.sweep(**inputs, p_f=0.1)
            continue
        grid = roc.sweep(**inputs, p_f=0.1)
        known = [name for name in POINT if name in grid.coords]
        close([grid[name] for name in known], [POINT[name] for name in known])
        assert set(known) >= {"l", *names}
        if len(names) == 4 and not (has(["n", "r", "k"]) or has(["l", "n", "sigma", "contrast"])):
            assert len(known) == 6


def test_the_requirements_table():
    grid = roc.sweep(l=[1, 3], n=[4, 9, 16], r=[1, 2], sigma=[1, 2], p_f=1e-3)
    assert grid.p_d.dims == ("l", "n", "r", "sigma")
    cell = grid.sel(l=3, n=9, r=2, sigma=2)
    close([cell.contrast, cell.k, cell.p_d], [2, 36, 0.464051306210026])


@pytest.mark.parametrize(
    ("inputs", "message"),
    [
        ({"l": 1, "n": 4, "r": 2, "k": 64}, "n, r and k clash"),
        ({"l": 1, "n": 4, "sigma": 1, "contrast": 3}, "l, n, sigma and contrast clash"),
        (POINT | {"n": None, "l": [6, 7]}, "l, r, sigma, contrast and k clash"),
        (dict.fromkeys(["l", "n", "r", "k"], np.arange(1, 1000)), "clash"),
        ({"r": 1, "sigma": 1}, r"add n \(or r and k\) and contrast"),
        ({"l": 1, "p_f": None}, "p_f is missing"),
        ({"l": 1, "p_f": [0.1, 1]}, "p_f must be"),
        ({"l": 1, "sigma": [1, -1]}, "sigma must be positive"),
        ({"l": np.array([1, np.nan])}, "l must be"),
        ({"l": []}, "l must be"),
        ({"l": [[1, 2]]}, "l must be"),
        ({"l": {"a": 1}, "sigma": {"b": 1}}, "l and sigma must have the same labels along sensor"),
        ({"n": 4, "k": 9, "sigma": 1, "contrast": xr.DataArray([1], {"r": [1]})}, "dimension r"),
        ({"l": xr.DataArray([1, 2], {"l": [3, 4]})}, "l differs"),
        (dict.fromkeys(["l", "n", "r", "sigma"], np.arange(1, 10_000)), "cells"),
    ],
)
def test_errors_say_which(inputs, message):
    with pytest.raises(ValueError, match=message):
        roc.sweep(**{"p_f": 0.1} | inputs)


def test_sensors_carry_through_by_name():
    sigma = xr.DataArray([1, 2], {"sensor": ["mwir", "lwir"]}, attrs={"units": "mK"})
    grid = roc.sweep(r=[1, 2], sigma=sigma, contrast=3, k={"lwir": 64, "mwir": 16}, p_f=0.1)
    assert grid.p_d.dims == ("sensor", "r")
    close(grid.l.sel(r=2, sensor=["mwir", "lwir"]), [6, 6])
    assert (grid.sigma.units, sigma.attrs) == ("mK", {"units": "mK"})
    lazy = roc.sweep(r=[1, 2], sigma=sigma.chunk(1), contrast=3, k=grid.k, p_f=0.1)
    assert lazy.p_d.chunks
    xr.testing.assert_allclose(lazy.compute(), grid)


def test_results_serve_as_inputs_without_their_old_settings():
    grid = roc.sweep(r=[2, 4], sigma=2, contrast=3, k=64, p_f=0.1)
    assert "p_f" not in roc.p_d(grid.l, 0.01).coords
    close(roc.l_from_n(grid.n, 3, 1), 2 * grid.l)
    close(roc.required_l(roc.p_d([1, 2], 0.1), 0.1), [1, 2])


def test_inverse_questions():
    goal = {"p_d": 0.9, "p_f": [1e-9, 1e-3]}
    answers = {"r": roc.max_range, "sigma": roc.max_noise, "contrast": roc.min_contrast}
    for name, answer in answers.items():
        others = {key: POINT[key] for key in ("r", "sigma", "contrast", "k") if key != name}
        limit = answer(**goal, **others)
        close(roc.sweep(**others, **{name: limit}, p_f=goal["p_f"]).p_d, 0.9)
    r = roc.max_range(**goal, sigma=1, contrast=3, k=64, extinction=[0, 0.3])
    faded = roc.faded_contrast(3, r, r.extinction)
    close(roc.sweep(r=r, sigma=1, contrast=faded, k=64, p_f=r.p_f).p_d, 0.9)
    assert set(roc.requirements(**goal, sigma=1, contrast=3, k=64)) == {"l", "n", "r"}
    with pytest.raises(ValueError, match="do not determine sigma"):
        roc.max_noise(**goal, contrast=1, r=2)


def test_a_slice_of_billions_computes_only_itself(monkeypatch):
    cells, original = [], normal._in_place
    monkeypatch.setattr(normal, "_in_place", lambda f, z: cells.append(z.size) or original(f, z))
    grid = large()
    assert grid.p_d.chunks and grid.l.chunks and not cells
    part = grid.p_d.sel(contrast=5, p_f=1e-3, r=slice(2, 2.2)).compute()
    assert sum(cells) == part.size == 50_000
    close(part, stats.norm.sf(stats.norm.isf(1e-3) - 8 * 5 / (part.r * part.sigma)))


INDEX = st.integers(-4, 3) | st.slices(4) | st.lists(st.integers(-4, 3), min_size=1, max_size=5)


@given(st.fixed_dictionaries({}, optional=dict.fromkeys(["l", "n", "sigma", "p_f"], INDEX)))
def test_lazy_grids_index_like_loaded_ones(index):
    inputs = dict.fromkeys(["l", "n", "sigma"], (1, 2, 3, 4)) | {"p_f": [1e-9, 1e-3, 0.1, 0.5]}
    expected = roc.sweep(**inputs).isel(index)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(grids, "EAGER_CELLS", 1)
        patch.setattr(grids, "CHUNK_CELLS", 48)
        xr.testing.assert_allclose(roc.sweep(**inputs).isel(index).compute(), expected, 1e-12, 0)


def test_names_are_the_same_in_another_process():
    code = (
        "from tests.roc.test_sweep import large; g = large(); print(g.p_d.data.name, g.l.data.name)"
    )
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert printed.split() == [large().p_d.data.name, large().l.data.name]
    assert large(999).p_d.data.name != large().p_d.data.name != large().log_p_miss.data.name


def test_a_lazy_grid_is_written(tmp_path):
    grid = large(90)
    atrxr.write(grid, tmp_path / "grid.zarr")
    xr.testing.assert_equal(xr.open_zarr(tmp_path / "grid.zarr").compute(), grid.compute())
