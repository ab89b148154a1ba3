import itertools
import pickle
import shutil

import imagecodecs
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageOps

import atrxr
from atrxr.cli import main
from atrxr.io.model import Options
from atrxr.io.stack import as_stack
from atrxr.store import open_finished, score_archive

from .cameras import PACKINGS, counts_of, fff, jpeg, ptw, scenes, segments
from .making import pixels

(SCENE,) = scenes()


@pytest.fixture
def saved(tmp_path):
    def save(name, *parts):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_bytes(b"".join(parts))
        return tmp_path / name

    return save


@pytest.mark.parametrize("packing", PACKINGS)
def test_counts_in_every_packing_and_byte_order(saved, packing):
    frames = [fff(SCENE, packing, orders) for orders in itertools.product("<>", repeat=3)]
    assert_array_equal(pixels(saved("a.CSQ", *frames)), [SCENE] * 8)
    assert_allclose(counts_of(pixels(saved("a.seq", *frames), temperature=True)), [SCENE] * 8, 1e-5)
    assert_array_equal(pixels(saved("a.FFF", frames[0])), [SCENE])
    assert_array_equal(pixels(saved("a.JPG", jpeg(segments(frames[0]), (48, 64)))), [SCENE])


@pytest.mark.parametrize("packing", ["png", "swapped png"])
def test_the_record_tells_the_byte_order_where_smoothness_cannot(saved, packing):
    flat = np.full((24, 32), 15000, "u2")
    assert_array_equal(pixels(saved("a.fff", fff(flat, packing, shown=(15050, 400)))), [flat])
    coarse = SCENE & 0xFF00  # smoother the wrong way round, against the record
    for counts, shown in (flat, (0, 0)), (coarse, (15000, 2000)):
        with pytest.raises(ValueError, match=r"b\.fff.*byte order"):
            pixels(saved("b.fff", fff(counts, packing, shown=shown)))


def test_files_of_any_name_are_known_by_their_content(saved):
    for data in fff(SCENE), jpeg(segments(fff(SCENE))), ptw(scenes()):
        assert_array_equal(pixels(saved("a.img", data)), [SCENE])


def test_segments_in_any_number_and_order(saved):
    frame = fff(SCENE)
    unnumbered = [part[:6] + b"\0\0" + part[8:] for part in segments(frame, 500)]
    for parts in segments(frame, 500)[::-1], segments(frame, 7), unnumbered:
        assert_array_equal(pixels(saved("a.jpg", jpeg(parts))), [SCENE])


@pytest.mark.parametrize("orientation", range(1, 9))
def test_counts_turn_with_the_picture(saved, orientation):
    expected = Image.fromarray(SCENE)
    expected.getexif()[274] = orientation
    path = saved("a.jpg", jpeg(segments(fff(SCENE)), orientation=orientation))
    assert_array_equal(pixels(path), [ImageOps.exif_transpose(expected)])


def test_each_frame_has_its_own_calibration(saved):
    settings = [{}, {"emissivity": 0.5}, {"distance": 900}, {"r1": 17e3, "f": 1.3}, {"stated": 0.7}]
    kelvin = np.linspace(260, 380, 24 * 32).reshape(24, 32)
    frames = [fff(counts_of(kelvin, **each).round().astype("u2"), **each) for each in settings]
    frames.append(fff(counts_of(kelvin).round().astype("u2"), humidity=60))
    stack = atrxr.open_stack(saved("a.seq", *frames), temperature=True)
    assert (stack.image.dtype, stack.image.units, stack.gray_range.item()) == ("f4", "K", 655.35)
    assert_allclose(stack.image[0], [kelvin] * 6, atol=0.02)


def test_counts_that_no_temperature_gives_are_nan(saved):
    counts = SCENE.copy()
    counts[0, :3] = 0, 6000, int(counts_of(50))
    stack = atrxr.open_stack(saved("a.fff", fff(counts)), temperature=True)
    assert np.flatnonzero(stack.image.isnull()).tolist() == [0, 1, 2]
    assert atrxr.score(stack).m2.notnull().all()


def test_kelvin_needs_a_calibration(saved):
    files = {"a.ptw": ptw(scenes(2)), "a.jpg": jpeg([]), "a.mp4": b"0", "a.fff": fff(SCENE, r1=0)}
    for name, data in files.items():
        with pytest.raises(ValueError, match=f"{name}.*no calibration"):
            atrxr.open_stack(saved(name, data), temperature=True)
    with pytest.raises(ValueError, match=r"an array.*no calibration"):
        atrxr.open_stack(SCENE, temperature=True)
    path = saved("b.fff", fff(SCENE, emissivity=0))
    with pytest.raises(ValueError, match=r"b\.fff.*emissivity of 0"):
        atrxr.open_stack(path, temperature=True)
    assert_array_equal(pixels(path), [SCENE])


@pytest.mark.parametrize("padding", [b"", bytes(3), bytes(40_000), b"\xff" * 9000, b"filler"])
def test_a_sequence_with_padding_and_false_starts(saved, small_chunks, padding):
    frames = scenes(12)
    frames[:, :3].flat[:80] = np.frombuffer(fff(SCENE)[:160], "<u2")
    packings = itertools.cycle(["little", "jpeg-ls"])
    parts = [fff(f, next(packings), ms=900 + 40 * n) + padding for n, f in enumerate(frames)]
    stack = atrxr.open_stack(saved("a.SEQ", *parts).parent)
    assert_array_equal(stack.image[0], frames)
    assert_array_equal(stack.image[0, [11, 2, 7]], frames[[11, 2, 7]])
    assert_allclose(stack.time[0], 0.04 * np.arange(12))


def test_frames_of_a_sequence_may_differ_in_size(saved):
    stack = atrxr.open_stack(saved("a.seq", fff(SCENE), fff(SCENE[:20])))
    assert stack.height.values.tolist() == [[24, 20]]
    assert_array_equal(stack.image[0, 1, :20], SCENE[:20])
    assert stack.time.isnull().all()


@pytest.mark.parametrize(("main", "lead"), [(3476, 1016), (1024, 256), (512, 0)])
def test_ptw(saved, small_chunks, main, lead):
    stack = atrxr.open_stack(saved("a.PTW", ptw(scenes(12), main, lead, 86_399_903)).parent)
    assert_array_equal(stack.image[0], scenes(12))
    assert stack.gray_range == 16383
    assert_allclose(stack.time[0], 0.03 * np.arange(12) if lead else np.nan)  # past midnight


def test_the_lock_in_row_of_a_ptw_is_no_pixels(saved):
    frames = scenes(2)
    frames[:, 0, :4] = 1220, 3907, 1204, 2382
    assert_array_equal(pixels(saved("a.ptw", ptw(frames))), frames[:, 1:])


def eight_bits(encode):
    return 3, lambda counts: encode((counts >> 6).astype("u1"))


FRAME = fff(SCENE)
REFUSED = {
    "cut.fff": (FRAME[:-1], "truncated"),
    "cut.seq": (FRAME + FRAME[:-1], "truncated.*at frame 1"),
    "stub.seq": (FRAME + FRAME[:2], "truncated.*at frame 1"),
    "headless.seq": (FRAME + FRAME[4:] + FRAME, "damaged, at frame 1"),
    "spliced.seq": (FRAME + FRAME[:200] + FRAME, "damaged, at frame 1"),
    "norpix.seq": (b"\xed\xfe" + bytes(2000), "FFF"),
    "subtype.fff": (fff(SCENE, (9, np.ndarray.tobytes)), "subtype 9"),
    "short.fff": (fff(SCENE, (2, lambda counts: counts[1:].tobytes())), "do not make 32×24"),
    "lossy.csq": (fff(SCENE, eight_bits(imagecodecs.jpeg8_encode)), "lossy"),
    "shallow.csq": (fff(SCENE, eight_bits(imagecodecs.jpegls_encode)), "16-bit"),
    "shallow.fff": (fff(SCENE, eight_bits(imagecodecs.png_encode)), "16-bit"),
    "turned.fff": (fff(SCENE, (3, lambda c: imagecodecs.png_encode(c.T.copy()))), "32×24"),
    "turned.csq": (fff(SCENE, (4, lambda c: imagecodecs.jpegls_encode(c.T.copy()))), "32×24"),
    "turned.seq": (fff(SCENE, (2, lambda c: PACKINGS["tiff"][1](c.T))), "32×24"),
    "cut.csq": (fff(SCENE, (4, lambda c: imagecodecs.jpegls_encode(c)[:-99])), "damaged"),
    "cut.jpg": (jpeg(segments(FRAME))[:-4], "truncated"),
    "gap.jpg": (jpeg(segments(FRAME, 500)[1:]), "missing"),
    "visible.jpg": (jpeg(segments(FRAME[:128] + bytes(32) + FRAME[160:])), "no thermal counts"),
    "dji.jpg": (jpeg([bytes(60_000)], marker=b"\xff\xe3"), "another maker"),
    "parrot.jpg": (jpeg([b"PARROT\0II*\0"]), "another maker"),
    "infiray.jpg": (jpeg([b"\0\2\0\1IJPEG\0"], marker=b"\xff\xe2"), "another maker"),
    "cut.ptw": (ptw(scenes(3))[:-1], "states 3 frames, and holds 2"),
    "long.ptw": (ptw(scenes(3)) + bytes(9000), "states 3 frames, and holds 6"),
    "agema.ptw": (b"AIO" + ptw(scenes(3))[3:], "Cedip"),
    "a.ats": (b"FLIR", "SEQ or 16-bit TIFF"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_what_cannot_be_read_exactly_is_refused_or_skipped(saved, name):
    data, cause = REFUSED[name]
    with pytest.raises(ValueError, match=f"{name}.*{cause}"):
        pixels(path := saved(name, data))
    good = saved("good.ptw", ptw(scenes())) if "ptw" in name else saved("good.fff", FRAME)
    assert atrxr.open_stack([good, path], on_error="skip").status.sum() == 1


def test_skipping_keeps_the_whole_frames_of_a_sequence(saved):
    a, b, c = map(fff, frames := scenes(3))
    path, index = saved("a.seq", a, b[4:], c, a[:-9]), atrxr.io.Index()
    stack = atrxr.open_stack(path, on_error="skip", index=index)
    assert stack.status.values.tolist() == [[0, 1, 0, 1]]
    assert_array_equal(stack.image[0, ::2], frames[::2])
    with pytest.raises(ValueError, match=r"a\.seq.*frame 1"):
        pixels(path, index=index)


def test_from_an_archive_a_saved_index_and_another_process(saved, tmp_path):
    saved("in/a.csq", *(fff(frame, "jpeg-ls") for frame in scenes(3)))
    saved("in/b.jpg", jpeg(segments(FRAME)))
    url = f"zip://::{shutil.make_archive(tmp_path / 'all', 'zip', tmp_path / 'in')}"
    counts = pixels(url, index=(index := atrxr.io.Index()))
    assert_array_equal(counts, [*scenes(3), SCENE])
    index = atrxr.io.Index.from_bytes(index.to_bytes())
    assert_array_equal(pixels(url, index=index), counts)
    image = atrxr.open_stack(url, index=index, temperature=True).image.data
    assert_allclose(counts_of(pickle.loads(pickle.dumps(image)).compute()[0]), counts, 1e-5)


def test_a_store_holds_counts_or_kelvin(saved, tmp_path):
    folder = saved("in/a.seq", *map(fff, scenes(2))).parent
    for temperature in False, True:
        store = tmp_path / f"{temperature}.zarr"
        score_archive(folder, store, reading={"temperature": temperature})
        for append in False, True:
            with pytest.raises(FileExistsError, match="temperature"):
                score_archive(
                    folder, store, reading={"temperature": not temperature}, append=append
                )
    saved("in/b.fff", FRAME)
    score_archive(folder, store, append=True)
    scores = open_finished(store)
    assert_allclose(scores.m3, atrxr.score(atrxr.open_stack(folder, temperature=True)).m3)
    atrxr.report(store, tmp_path / "report.html")
    assert "No picture" not in (tmp_path / "report.html").read_text("utf-8")


def test_the_text_by_which_stores_of_counts_resume():
    assert "temperature" not in Options().identity
    assert Options().identity == repr(Options()) != Options(temperature=True).identity


def test_the_command_line(saved, tmp_path):
    path, store = str(saved("a.fff", FRAME)), str(tmp_path / "a.zarr")
    result = CliRunner().invoke(main, ["score", path, "-o", store, "--temperature"])
    assert result.exit_code == 0, result.output
    assert open_finished(store).gray_range == 655.35


def test_detectors_respond_to_kelvin_as_to_counts(saved):
    kelvin = np.random.default_rng(0).normal(290, 0.05, (48, 64))
    kelvin[20:23, 30:33] += 0.3
    path = saved("a.fff", fff(counts_of(kelvin).round().astype("u2")))
    stacks = (atrxr.open_stack(path, temperature=each) for each in (False, True))
    # A count is a little under 0.01 K here, so the floors of the two are not quite the same.
    assert_allclose(*(atrxr.detect.respond(stack, "cfar").max() for stack in stacks), 0.05)


def test_boxes_on_the_picture_do_not_land_on_the_counts(saved, caplog):
    path = saved("a.jpg", jpeg(segments(FRAME), (48, 64)))
    size = "<size><width>{}</width><height>{}</height></size>"
    box = "<bndbox><xmin>11</xmin><ymin>9</ymin><xmax>15</xmax><ymax>13</ymax></bndbox>"
    voc = f"<annotation>{size}<object><name>car</name>{box}</object></annotation>"
    unsized = saved("yolo/a.txt", b"0 .5 .5 .2 .2"), saved("b.csv", b"x,y,w,h\n10,8,5,5")
    for labels in (*unsized, saved("voc/a.xml", voc.format(64, 48).encode())):
        with pytest.raises(ValueError, match=r"32×24"):
            atrxr.open_stack(path, targets=labels)
    for labels in saved("voc/a.xml", voc.format(32, 24).encode()), pd.read_csv(unsized[1]):
        assert atrxr.open_stack(path, targets=labels, temperature=True).target_left == 10
    atrxr.io.read_boxes(saved("c.csv", b"x,y,w,h,score\n10,8,5,5,1"), as_stack(path))
    assert "taken as for the counts" in caplog.text
    assert atrxr.open_stack(saved("a.jpg", jpeg(segments(FRAME))), targets=unsized[1]).target.size


MEDIANS = {  # by flyr 5.1 for JPEG, and flirpy 0.6.2 for FFF
    "flir-jpeg/neutral.jpg": 307.92, "flir-jpeg/ducks.jpg": 282.07, "flir-jpeg/tower.jpg": 265.46,
    "flir-jpeg/floor.jpg": 292.93, "flir-jpeg/car.jpg": 277.07, "flir-jpeg/halo.jpg": 243.66,
    "frame_000000.fff": 284.70, "frame_000000_le.fff": 296.69,
}  # fmt: skip


@pytest.mark.parametrize("name", MEDIANS)
def test_real_temperatures(data, name):
    kelvin = pixels(data / "radiometric" / name, temperature=True)
    assert np.median(kelvin) == pytest.approx(MEDIANS[name], abs=0.01)


def test_real_ptw(data):
    stack = atrxr.open_stack(data / "radiometric/ptw/PyradiSampleLWIR.ptw")
    assert stack.image.shape == (1, 100, 68, 75)
    assert stack.image[0, 0, 0, :4].values.tolist() == [5793, 5793, 5794, 5795]
    assert_allclose(np.diff(stack.time), 0.03, atol=1e-4)
