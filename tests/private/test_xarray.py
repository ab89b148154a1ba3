import numpy as np
import pytest
import xarray as xr
import zarr
from numpy.testing import assert_array_equal

from atrxr.private import xarray as private


class Squares(xr.backends.BackendArray):
    shape, dtype = (100,), np.dtype(int)

    def __init__(self):
        self.asked = []

    def __getitem__(self, key):
        assert isinstance(key, private.ExplicitIndexer)
        support = private.IndexingSupport.OUTER_1VECTOR
        return private.explicit_indexing_adapter(key, self.shape, support, self.read)

    def read(self, key):
        self.asked += np.arange(100)[key].tolist()
        return np.arange(100)[key] ** 2


def test_a_lazy_array_is_asked_late_and_only_for_what_is_selected():
    squares = Squares()
    some = xr.Variable("x", private.LazilyIndexedArray(squares))[[2, 90]]
    assert not private.is_in_memory(some) and not squares.asked
    assert_array_equal(some.load(), [4, 8100])
    assert private.is_in_memory(some) and squares.asked == [2, 90]


@pytest.mark.parametrize("dtype", ["f4", "i2"])
def test_variables_are_encoded_as_to_zarr_does(dtype):
    attrs = {"_FillValue": np.dtype(dtype).type(-9), "levels": np.arange(2), "gain": np.int8(3)}
    ds = xr.Dataset({"a": ("x", np.arange(3, dtype=dtype), attrs)}, {"far": ("x", [5, 6, 7])})
    ds.to_zarr(store := {}, zarr_format=3, consolidated=False)
    written = zarr.open_array(store, path="a")

    variables, _ = private.encode_dataset_coordinates(ds)
    encoded = private.encode_zarr_variable(variables["a"], name="a")
    attrs = {name: private.encode_zarr_attr_value(value) for name, value in encoded.attrs.items()}
    attrs["_FillValue"] = private.FillValueCoder.encode(attrs["_FillValue"], encoded.dtype)
    assert attrs == dict(written.attrs) and attrs["coordinates"] == "far"
    assert_array_equal(encoded.values, written[:], strict=True)
