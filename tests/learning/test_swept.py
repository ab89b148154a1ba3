import pytest
import xarray as xr

import atrxr

from .test_fit import footage


def test_a_model_scores_each_cell_of_a_swept_stack_as_it_does_alone():
    images, labels, found = footage(60, 0)
    model = atrxr.fit(atrxr.open_stack(images, targets=labels), found, threshold=0.5)
    swept = atrxr.imaging.degrade(images[:6], r=[1, 1.5], sigma=[0, 12], quantize=True)
    risk = atrxr.score(swept, [], model=model).risk.compute()
    alone = model.predict(swept.sel(r=1.5, sigma=12)).risk
    xr.testing.assert_equal(risk.sel(r=1.5, sigma=12).variable, alone.variable)
    assert risk.sel(r=1, sigma=12).mean() > risk.sel(r=1, sigma=0).mean()
    with pytest.raises(ValueError, match=r"stack\.sel"):
        atrxr.score(swept, model=model, detector=found)
