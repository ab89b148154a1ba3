import subprocess
import sys

import click
import pytest

from atrxr.cli._options import score_options, source_options


def parse(*arguments):
    @click.command
    @score_options
    @source_options
    def command(stack, scoring):
        return stack | scoring

    return command.main(list(arguments), standalone_mode=False)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("", {}),
        ("--scale 3 --scale 5,9", {"scales": [3, 5, 9]}),
        ("--p 90 --z .5,.9", {"p": 90, "z": [0.5, 0.9]}),
        ("--metric m1,m2 --metric tir", {"metrics": ["m1", "m2", "tir"]}),
        ("--metric all --nested", {"metrics": "all", "nested": True}),
        ("--set a_b=1,2.5 --set c-d=x --set e=true", {"a_b": [1, 2.5], "c_d": "x", "e": True}),
        ("--gray-range a=1023 --gray-range b=1.5", {"gray_range": {"a": 1023, "b": 1.5}}),
        ("--edge-sigma 1 --edge-sigma 2,3", {"edge_sigma": [1, 2, 3]}),
        ("--set a-b=1 --set a_b=2", {"a_b": [1, 2]}),
        ("--keep-defects", {"keep_defects": True}),
        ("--window 64", {"window": 64}),
        ("--window 32x64", {"window": (32, 64)}),
        ("--black-hot", {"black_hot": True}),
        ("--black-hot-sensor a", {"black_hot": ["a"]}),
        ("--ignore 0,0,9,40 --ignore 1,2,3,4", {"ignore": [(0, 0, 9, 40), (1, 2, 3, 4)]}),
        ("--ignore a=m.png --ignore b=0,0,1,1", {"ignore": {"a": "m.png", "b": [(0, 0, 1, 1)]}}),
        ("--box-origin 0 --class car", {"box_origin": 0, "classes": ["car"]}),
        ("--raw-shape 512x640 --dims y,x", {"raw_shape": (512, 640), "dims": ["y", "x"]}),
        ("--storage-option anon=true", {"storage_options": {"anon": True}}),
    ],
)
def test_options_become_keywords(line, expected):
    assert parse("f.png", *line.split()) == {"source": ["f.png"], **expected}


def test_sources_are_named_and_in_natural_order(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "day=1").mkdir()
    assert parse("10.png", "9.png")["source"] == ["9.png", "10.png"]
    assert parse("b=x", "a=y", "b=z")["source"] == {"b": ["x", "z"], "a": ["y"]}
    assert parse("day=1")["source"] == ["day=1"]
    assert parse("s3://bucket/day=2")["source"] == ["s3://bucket/day=2"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("a=x", "no sensor name"),
        ("--scale big", "'big' is not a number"),
        ("--set path=x", "not a parameter"),
        ("--storage-option a=1 --storage-option a=2", "each name once"),
        ("--set p", "NAME=VALUE"),
        ("--raw-shape 512", "HEIGHT,WIDTH"),
        ("--targets x --targets y", "one for each sensor"),
    ],
)
def test_bad_options_are_named(line, message):
    with pytest.raises(click.BadParameter, match=message):
        parse("f.png", *line.split())


def test_help_imports_nothing_heavy():
    script = (
        "import sys; from atrxr.cli import main\n"
        "main(['--help'], standalone_mode=False)\n"
        "assert not {'numpy', 'xarray', 'dask', 'rich'} & sys.modules.keys()"
    )
    shown = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert shown.returncode == 0, shown.stderr
    assert all(f"  {name} " in shown.stdout for name in ("demo", "info", "score", "segment"))
