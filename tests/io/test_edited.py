"""xarray's operations on a stack give the scores of the same change to its pixels, or an error."""

import dask
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose

import atrxr

from ..frames import clutter

SHAPE = 36, 48
FRAMES = np.stack([clutter(seed, SHAPE) for seed in range(4)]) // 2 + 1
MASKS = np.zeros(FRAMES.shape, bool)
for number, mask in enumerate(MASKS):
    mask[12 + number : 18 + number, 20 : 24 + number] = True
CLOCK = np.zeros(SHAPE, bool)
CLOCK[:4, :30] = True
FREE = ["m2", "n_regions", "v_max"]
ALL = [*FREE, "tir"]
TEXTS = ["source", "target_class", "target_ignored_class", "target_image_id"]


def boxes(masks):
    edges = [(f, *np.nonzero(mask)) for f, mask in enumerate(masks) if mask.any()]
    rows = [(f, x.min(), y.min(), x.max() + 1, y.max() + 1) for f, y, x in edges]
    return pd.DataFrame(rows, columns=["frame", "xmin", "ymin", "xmax", "ymax"])


@pytest.fixture(params=[boxes, np.asarray], ids=["boxes", "masks"])
def stack(request):
    def opened(frames=FRAMES, masks=MASKS, ignore=CLOCK):
        options = {"scales": 3, "gray_range": 255, "on_error": "skip"}
        return atrxr.open_stack(frames, targets=request.param(masks), ignore=ignore, **options)

    return opened


def plain(frames=FRAMES, **options):
    return atrxr.open_stack(frames, scales=3, gray_range=255, **options)


def assert_same(changed, expected, metrics=ALL):
    found, wanted = atrxr.score(changed, metrics).sel(scale=3), atrxr.score(expected, metrics)
    for name in metrics:
        assert np.isfinite(wanted[name]).any()
        assert_allclose(found[name].values.ravel(), wanted[name].values.ravel(), rtol=1e-5)


RAMP = np.linspace(1, 2, SHAPE[1])
POINTWISE = {
    "halve": (lambda ds: ds / 2, FRAMES / 2),
    "add": (lambda ds: ds + 1, FRAMES + 1),
    "negate": (lambda ds: 200.0 - ds, 200.0 - FRAMES),
    "root": (lambda ds: np.sqrt(ds * 1.0), np.sqrt(FRAMES * 1.0)),
    "clip": (lambda ds: ds.clip(30, 70), FRAMES.clip(30, 70)),
    "astype": (lambda ds: ds.astype("f4"), FRAMES.astype("f4")),
    "gain": (lambda ds: ds * xr.DataArray(RAMP, dims="x"), FRAMES * RAMP),
    "where": (lambda ds: ds.where(ds.image > 35), np.where(FRAMES > 35, FRAMES, np.nan)),
    "where else": (lambda ds: ds.where(ds.x < 40, 9), np.where(np.arange(48) < 40, FRAMES, 9)),
    "background": (lambda ds: ds - ds.mean("frame"), FRAMES - FRAMES.mean(axis=0)),
    "level": (
        lambda ds: ds - ds.image.mean(["y", "x"]),
        FRAMES - FRAMES.mean(axis=(1, 2), keepdims=True),
    ),
    "sum": (lambda ds: ds + ds, FRAMES * 2),
    "units": (lambda ds: ds.assign_coords(y=ds.y * 2, x=ds.x * -0.3 + 5), FRAMES),
    "names": (lambda ds: ds.assign_coords(frame=[9, 7, 5, 3]).transpose("x", ...), FRAMES),
    "load": (lambda ds: ds.compute() / 2, FRAMES / 2),
}


@pytest.mark.parametrize(("change", "pixels"), POINTWISE.values(), ids=POINTWISE)
def test_a_change_of_pixels_leaves_labels_and_masks_alone(stack, change, pixels):
    assert_same(change(stack()), stack(pixels))


def test_building_the_scores_of_a_changed_stack_computes_nothing(stack):
    ds = stack()
    with dask.config.set(scheduler=lambda *a, **k: pytest.fail("computed")):
        atrxr.score((ds - ds.image.mean()).isel(frame=[2, 1]), ALL)


@pytest.mark.parametrize(("dim", "axis"), [("frame", -3), ("y", -2), ("x", -1)])
def test_rolling_with_the_coordinates_takes_labels_along(stack, dim, axis):
    clock = CLOCK if dim == "frame" else np.roll(CLOCK, 3, axis)
    expected = stack(np.roll(FRAMES, 3, axis), np.roll(MASKS, 3, axis), clock)
    assert_same(stack().roll({dim: 3}, roll_coords=True), expected)


@pytest.mark.parametrize(
    "move",
    [
        lambda ds: ds.roll(x=5),
        lambda ds: ds.roll(frame=1),
        lambda ds: ds.isel(frame=[0, 1]).roll(frame=1),
        lambda ds: ds.isel(frame=[0, 1]).shift(frame=-1),
        lambda ds: ds.shift(y=-2),
        lambda ds: ds.roll(frame=1).isel(frame=2),
        lambda ds: ds.where(ds.image > 0).roll(frame=2),
        lambda ds: ds.shift(x=1, fill_value=0),
        lambda ds: (ds / 2).roll(y=7).clip(0, 90).isel(y=slice(3, 30)),
        lambda ds: ds.compute().roll(x=-1),
    ],
)
def test_moving_pixels_under_their_labels_is_refused(stack, move):
    with pytest.raises(ValueError, match=r"rolled or shifted along .* roll_coords=True"):
        atrxr.score(move(stack()), ALL).compute()


def test_frames_without_masks_or_labels_may_be_moved_and_resampled():
    blocks = FRAMES.reshape(4, 12, 3, 16, 3)
    for changed, pixels in [
        (plain().roll(x=5), np.roll(FRAMES, 5, -1)),
        (plain().coarsen(y=3, x=3).mean(), blocks.mean(axis=(2, 4))),
        (plain().image.coarsen(y=3, x=3).max(), blocks.max(axis=(2, 4))),
        (xr.concat([plain(), plain()], "x"), np.concatenate([FRAMES] * 2, -1)),
        (plain().rename(x="y", y="x"), FRAMES.swapaxes(1, 2)),
        (plain().mean("frame"), FRAMES.mean(axis=0)),
        (plain().image.max("frame"), FRAMES.max(axis=0)),
    ]:
        assert_same(changed, plain(pixels), FREE)


def test_an_ignored_area_follows_coarsening_and_reduction():
    ds, blocks = plain(ignore=CLOCK), FRAMES.reshape(4, 12, 3, 16, 3)
    coarse = plain(blocks.mean(axis=(2, 4)), ignore=[(0, 0, 2, 10)])
    assert_same(ds.coarsen(y=3, x=3).mean(), coarse, FREE)
    assert_same(ds.median("frame"), plain(np.median(FRAMES, axis=0), ignore=CLOCK), FREE)


@pytest.mark.parametrize(
    "change",
    [
        lambda ds: ds.coarsen(y=3, x=3).mean(),
        lambda ds: ds.coarsen(x=2).max(),
        lambda ds: ds.drop_vars(TEXTS).coarsen(frame=2).mean(),
        lambda ds: xr.concat([ds, ds], "y", data_vars="minimal"),
        lambda ds: ds.rename(x="y", y="x"),
    ],
)
def test_resampling_under_labels_is_refused(stack, change):
    with pytest.raises(ValueError, match="coarsened, interpolated, tiled or transposed"):
        atrxr.score(change(stack()), ALL)


def test_losing_what_marks_no_data_is_refused(stack):
    with pytest.raises(ValueError, match="has lost height, width"):
        atrxr.score(plain([FRAMES[0], FRAMES[1, :20]]).mean("frame"))
    with pytest.raises(ValueError, match="has lost status"):
        atrxr.score(stack().max("frame"))
    with pytest.raises(ValueError, match="has lost ignore"):
        atrxr.score(plain(ignore=CLOCK) - plain(ignore=~CLOCK))


def test_combined_sensors_need_a_gray_range_and_keep_the_mask():
    mean = plain({"a": FRAMES, "b": FRAMES + 2}, ignore=CLOCK).mean("sensor")
    with pytest.raises(ValueError, match="has lost gray_range"):
        atrxr.score(mean)
    assert_same(plain(mean), plain(FRAMES + 1, ignore=CLOCK), FREE)


def test_coordinates_may_be_made_variables(stack):
    assert_same(stack().reset_coords(), stack())


def test_concatenating_stacks_of_other_sizes_masks_and_numbers_of_targets(stack):
    masks = MASKS[:2, :30, :40].copy()
    masks[:, 24:28, 5:9] = True
    small = stack(FRAMES[:2, :30, :40], masks, CLOCK[::-1][:30, :40] | CLOCK[:30, :40][:, ::-1])
    joined = xr.concat([small, stack()], "frame", "all", "different", "equals", join="outer")
    assert_same(joined.isel(frame=[0, 1], target=slice(small.sizes["target"])), small)
    assert_same(joined.isel(frame=slice(2, None), target=[0]), stack())


@pytest.mark.parametrize(
    "other",
    [
        lambda: plain(ignore=CLOCK),
        lambda: plain([FRAMES[0], FRAMES[1, :20]]),
        lambda: plain(FRAMES[:1, :30, :40]),
        lambda: plain(np.where(np.arange(48) == 7, 255, FRAMES).astype("u1"), keep_defects=True),
    ],
)
@pytest.mark.parametrize("dim", ["frame", "sensor"])
def test_joined_stacks_keep_their_own_options(other, dim):
    stuck = FRAMES.copy()
    stuck[:, :, 7] = 255
    parts = [plain(stuck), other()]
    for first, second in parts, parts[::-1]:
        joined = xr.concat([first, second], dim, "all", "different", "equals", join="outer")
        size = first.sizes[dim]
        for part, cut in (first, slice(size)), (second, slice(size, None)):
            found = atrxr.score(joined, "v_max").v_max.isel({dim: cut}).dropna("frame")
            assert_allclose(found, atrxr.score(part, "v_max").v_max, rtol=1e-4)


def test_a_labelled_frame_joins_a_labelled_clip(stack):
    parts = [stack(FRAMES[:1], MASKS[:1]), stack(FRAMES[1:], MASKS[1:])]
    assert_same(xr.concat(parts, "frame", "all", "different", "equals"), stack())


def test_reindexing_adds_frames_and_pixels_without_data(stack):
    wider = stack().reindex(frame=[1, 77, 0], y=np.arange(-3, 40))
    assert atrxr.score(wider, ALL).sel(frame=77).m2.isnull().all()
    assert_same(wider.sel(frame=[0, 1]), stack().isel(frame=[0, 1]))
    assert_same(stack().pad(x=2), stack())


def test_the_image_alone_keeps_its_mask_and_padding(stack):
    ds = stack()
    assert_same(ds.image, ds, FREE)
    assert_same(ds.image[0, 2] / 2, stack(FRAMES / 2).isel(frame=2), FREE)
    assert_same(plain(ds.image), ds, FREE)
    assert_same(plain({"again": ds.isel(sensor=0)}), ds, FREE)
    mixed = plain([FRAMES[0], FRAMES[1, :20]]).isel(y=slice(None, None, -1))
    assert_same(mixed.image, mixed, FREE)
    assert not atrxr.segment(plain(mixed.image)).values[0, 1, 0, :16].any()
    with pytest.raises(ValueError, match="pass the stack rather than its image"):
        atrxr.score(ds.image, "tir")


def test_maps_take_the_users_labels():
    ds = plain().assign_coords(y=np.arange(36) * 0.5)
    assert atrxr.segment(ds).y.values.tolist() == ds.y.values.tolist()
    wide = plain().assign_coords(y=np.arange(36) * 2)
    responses = [atrxr.score(atrxr.detect.respond(each), "m2").m2 for each in (wide, plain())]
    assert_allclose(*responses)
    assert atrxr.score(ds, "m2", window=18).window_y.values.tolist() == [0, 9]


def test_a_stack_that_was_saved_scores_the_same(stack, tmp_path):
    atrxr.write(stack(), tmp_path / "stack.zarr")
    assert_same(xr.open_zarr(tmp_path / "stack.zarr"), stack())
