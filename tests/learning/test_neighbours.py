"""Neighbouring frames, for a detector whose hits persist and whose false alarms flicker."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from scipy.stats import spearmanr

import atrxr
from atrxr.learning import neighbours
from atrxr.store import score_archive

LENGTH, SHAPE, SIDE = 24, (32, 48), 5


def videos(folder, count, seed):
    """Neither pixels nor scores tell a hit from a false alarm."""
    rng, labels, found = np.random.default_rng(seed), [], []
    for number in range(count):
        name, (y, x) = f"{number}.npy", rng.uniform(1, 24, 2)
        np.save(folder / name, rng.integers(80, 100, (LENGTH, *SHAPE), "uint8"))
        for frame in range(LENGTH):
            labels += [(name, frame, x + frame / 4, y)] * (number % 3 > 0)
            found += [(name, frame, x + frame / 4, y)] * (number % 3 > 0)
            found += [(name, frame, *rng.uniform(1, 26, 2))] * (rng.random() < 0.5)
    labels, found = (
        pd.DataFrame(rows, columns=["file", "frame", "x", "y"]).assign(w=SIDE, h=SIDE)
        for rows in (labels, found)
    )
    found["score"] = rng.uniform(0.5, 1, len(found))
    return atrxr.open_stack(folder, targets=labels), found


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return atrxr.fit(*videos(tmp_path_factory.mktemp("labelled"), 12, 0), threshold=0.4, frames=2)


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    return videos(tmp_path_factory.mktemp("archive"), 6, 1)


@pytest.fixture(scope="module")
def out(model, archive):
    return model.predict(*archive).expected_false_alarms.compute()


def test_a_flicker_is_told_from_a_track_however_densely_the_detector_runs(model, archive, out):
    assert model.predictors["sensor0"].habits.step == 2
    truth = atrxr.evaluate(*archive, threshold=0.4, resamples=0).false_alarms
    assert spearmanr(out[0], truth[0]).statistic > 0.8
    sparse = model.predict(*archive, frames=2).expected_false_alarms
    np.testing.assert_allclose(sparse[:, ::2], out[:, ::2])


def test_an_estimate_takes_folders_as_clips(model, archive):
    out = model.predict(*archive).compute()
    xr.testing.assert_equal(model.estimate(out, clip="folder"), model.estimate(out))  # all videos


def test_neither_chunks_nor_other_videos_matter(model, archive, out):
    ds, found = archive
    chunked = model.predict(ds.chunk(frame=5), found).expected_false_alarms
    xr.testing.assert_allclose(chunked, out)
    second = {"frame": slice(LENGTH, 2 * LENGTH)}
    alone = model.predict(ds.isel(second), found).expected_false_alarms
    xr.testing.assert_allclose(alone, out.isel(second))


def test_a_store_that_grows_holds_the_same(model, archive, out, tmp_path):
    ds, found = archive
    files, store = list(pd.unique(ds.source.values[0])), tmp_path / "scores.zarr"
    for part, append in (files[:2], False), (files[2:], True):
        own = found[found["file"].isin([name[-5:] for name in part])]
        score_archive(part, store, append=append, model=model, detector=own)
    np.testing.assert_allclose(xr.open_zarr(store).expected_false_alarms, out, rtol=1e-5)


def test_stills_and_arrays_have_no_neighbours(model, archive, tmp_path):
    ds, found = archive
    images, found = ds.image.values[0, :LENGTH], found[found["file"] == "0.npy"]
    for number, image in enumerate(images):
        np.save(tmp_path / f"{number:02}.npy", image)
    for stack in map(atrxr.open_stack, (tmp_path, images)):
        assert neighbours.usual_step(stack.isel(sensor=0), np.ones(LENGTH, bool)) == 0
    whole, lone = (
        model.predict(stack.isel(frame=at), found.drop(columns="file")).expected_misses.values[0]
        for at in (slice(None), [6])
    )
    assert whole[6] == pytest.approx(lone[0])


def test_support_is_the_best_likeness_in_each_neighbour():
    rng = np.random.default_rng(0)
    boxes, others = rng.uniform(1, 20, (7, 4)), [rng.uniform(0.1, 20, (n, 6)) for n in (3, 0, 5)]

    def likeness(box, row, fading):
        area, other = box[2] * box[3] + 1, row[3] * row[4] + 1
        apart = np.sum((box[:2] - row[1:3]) ** 2) / area
        return row[0] * np.sqrt(min(area / other, other / area)) * fading(apart)

    expected = [
        [
            np.mean([max((likeness(box, row, fading) for row in rows), default=0) for rows in some])
            for some in (others[:2], others)
            for fading in (lambda apart: (1 + apart) ** -4, lambda apart: 1 / (1 + apart / 4))
        ]
        for box in boxes
    ]
    np.testing.assert_allclose(neighbours.support(boxes, others), expected, rtol=1e-4)
    assert neighbours.support(boxes[:0], others).shape == (0, neighbours.SUPPORT)


def test_a_model_knows_how_its_frames_were_taken(model, tmp_path):
    ds, found = videos(tmp_path, 3, 2)
    for other in atrxr.video.residual(ds), atrxr.open_stack(tmp_path, black_hot=["sensor0"]):
        with pytest.raises(ValueError, match="taken as they are, and these are taken with"):
            model.predict(other)
    rest = atrxr.video.residual(ds).isel(frame=slice(0, None, 3)).compute()
    atrxr.fit(rest, found, threshold=0.4, frames=1).save(path := tmp_path / "model.json")
    fitted = atrxr.load_model(path)
    assert fitted.predict(rest).risk.chunks
    with pytest.raises(ValueError, match="taken with residual, and these are taken as they are"):
        fitted.predict(ds)
    options = {"model": fitted, "reading": {"residual": True, "every": LENGTH}}
    assert score_archive(tmp_path / "0.npy", tmp_path / "rest.zarr", **options) == 1
