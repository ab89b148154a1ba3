import pytest
from scipy.io import netcdf_file

from atrxr.private.scipy import attributes, release_map


@pytest.mark.filterwarnings("error")
def test_a_netcdf_variable_shows_its_attributes_and_outlives_its_file(tmp_path):
    with netcdf_file(tmp_path / "a.nc", "w") as dataset:
        dataset.createDimension("x", 3)
        variable = dataset.createVariable("a", "i2", ("x",))
        variable[:], variable.units = [4, 5, 6], "K"
    with netcdf_file(tmp_path / "a.nc", mmap=True) as dataset:
        release_map(dataset)
        assert attributes(dataset.variables["a"]) == {"units": b"K"}
        values = dataset.variables["a"].data
    assert values.tolist() == [4, 5, 6]
