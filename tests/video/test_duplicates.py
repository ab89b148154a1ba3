import cv2
import numpy as np
import pytest
from click.testing import CliRunner
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

import atrxr
from atrxr import video
from atrxr.cli import main
from atrxr.video.linking import MATCHES, linked
from atrxr.video.signatures import LENGTH

from .test_events import FORMS, encoded, pan

Y, X = np.mgrid[:256, :320]
TEXT = cv2.putText(np.zeros(Y.shape, "u1"), "CAM 1 12:00", (10, 30), 0, 0.7, 120, 2)
SKIES = {
    "flat": 0 * Y,
    "gradient": 0.3 * Y,
    "vignette": 40 * np.exp(-((Y - 128) ** 2 + (X - 160) ** 2) / 30_000),
    "stripes": np.random.default_rng(0).normal(0, 3, 320) + 0 * Y,
    "text": TEXT,
}
COPIES = FORMS | {
    "smaller": lambda frames: np.array([cv2.resize(f, (80, 60), interpolation=3) for f in frames]),
    "gain": lambda frames: 0.5 * frames + 40,
    "shifted": lambda frames: np.roll(frames, (1, 1), (1, 2)),
}


@pytest.mark.parametrize("change", COPIES.values(), ids=COPIES)
def test_changed_copies_share_their_original_group(change):
    stills = np.concatenate([pan(1, 0, seed) for seed in range(8)])
    group = video.duplicates({"old": stills, "new": change(stills[[5, 2]])}).group
    assert group.values.tolist() == [[*range(8)], [5, 2, *[-1] * 6]]


def test_a_part_of_a_clip_is_traced_to_its_place(tmp_path):
    whole = pan(60, 2)
    for name, frames in {"a": whole, "b": pan(20, 2, seed=1), "=c": whole[25:40]}.items():
        encoded(frames, tmp_path / f"{name}.mp4")
    found = video.duplicates(atrxr.open_stack(tmp_path).chunk(frame=11))
    (row,) = found.clips.itertuples()
    assert (row.file, row.other_file, row.share) == ("=c.mp4", "a.mp4", 1)
    assert (row.other_first_source_frame, row.other_last_source_frame) == (25, 39)
    assert found.group.equals(video.duplicates(tmp_path).group)
    assert np.unique(found.group).size == 2
    command = ["duplicates", str(tmp_path), "-o", str(table := tmp_path / "pairs.csv")]
    assert "1 row" in CliRunner().invoke(main, command).output
    assert "exists" in CliRunner().invoke(main, command).output
    assert ",'=c.mp4," in table.read_text()


@pytest.mark.parametrize("sky", SKIES.values(), ids=SKIES)
@pytest.mark.parametrize("form", ["8 bits", "kelvin"])
def test_empty_skies_are_copies_only_if_their_noise_is(sky, form):
    frames = FORMS[form](np.random.default_rng(0).normal(60.0 + sky, 2, (10, *sky.shape)))
    assert video.duplicates(frames[[*range(10), 3]]).group.values.tolist() == [[*range(10), 3]]


def test_flat_and_missing_frames_are_copies_of_nothing():
    frames = np.full((4, 40, 40), 0.3)
    frames[2:] = np.nan
    found = video.duplicates(list(frames))
    assert found.group.values.tolist() == [[0, 1, 2, 3]]
    assert found.clips.empty


def test_the_search_finds_what_comparing_all_pairs_does():
    rng = np.random.default_rng(0)
    originals = rng.normal(0, 25, (600, LENGTH))[rng.integers(0, 600, 1500)]
    signatures = rng.normal(originals, 6).clip(-127, 127).astype("i1")
    units = signatures / np.linalg.norm(signatures, axis=1, keepdims=True)
    expected = connected_components(units @ units.T >= 0.8)[1]
    groups, _ = linked(signatures, np.arange(1500), 0.8)
    assert ((groups == groups[:, None]) == (expected == expected[:, None])).all()


@pytest.mark.parametrize("length", [1, 1500])
def test_many_equal_frames_make_few_links_and_hide_no_copy(length):
    rng = np.random.default_rng(0)
    pair = rng.normal(rng.normal(0, 25, LENGTH), 7, (2, LENGTH)).astype("i1")
    groups, links = linked(pair.repeat(1500, 0), np.arange(3000) // length, 0.8)
    assert not groups.any()
    assert links.one.size <= (MATCHES + 1) * 3000


def test_links_connect_crowds_whose_frames_all_have_closer_matches():
    rng = np.random.default_rng(0)
    pair = rng.normal(rng.normal(0, 25, LENGTH), 9, (2, LENGTH))
    crowds = rng.normal(pair.repeat(200, 0), 1).astype("i1")
    _, links = linked(crowds, np.arange(400), 0.8)
    assert connected_components(coo_array((links.similarity, links[:2]), (400, 400)))[0] == 1


def test_each_of_many_equal_stills_is_traced_to_both_halves():
    signature = np.random.default_rng(0).integers(-99, 99, (1, LENGTH), "i1")
    _, links = linked(signature.repeat(100, 0), np.arange(100), 1)
    assert np.unique(links.one[links.one // 50 != links.other // 50]).size == 100


def test_pairs_at_the_threshold_are_found_among_many():
    axes = np.random.default_rng(0).normal(size=(2, 3000, LENGTH))
    one, across = np.linalg.qr(axes.transpose(1, 2, 0)).Q.transpose(2, 0, 1)
    signatures = np.rint(250 * np.vstack([one, 0.81 * one + 0.586 * across])).astype("i1")
    groups, _ = linked(signatures, np.arange(6000), 0.8)
    assert (groups[:3000] == groups[3000:]).mean() > 0.99
    assert np.unique(groups[:3000]).size == 3000
