"""Options that several commands share.

Each decorator hands its command one dictionary, of the options that were given, whose keys are the
library's keyword arguments.
"""

import functools
import re
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any

import click

from ._cluster import cluster
from ._values import assignments, items, literal, number, numbers, one_or_list, parsed, per_sensor

Command = Callable[..., object]
Decorator = Callable[[Command], Command]
Given = dict[str, Any]  # the values of options, by name
Parse = Callable[[list[str]], object]
NO_PARAMETERS = {"source", "path", "reading", "append", "overwrite", "ds"}
NO_PARAMETERS |= {"model", "detector", "detecting"}


def bundle(name: str, *options: Decorator, tidy: Callable[[Given], Given] = dict) -> Decorator:
    """Return a decorator that adds `options` and passes those that were given as `name`."""

    def decorate(function: Command) -> Command:
        @functools.wraps(function)
        def command(**given: object) -> object:
            values = {key: given.pop(key) for key in keys}
            chosen = {key: v for key, v in values.items() if v is not None and v is not False}
            return function(**given, **{name: tidy(chosen)})

        for add in reversed(options):
            add(command)
        keys = [param.name for param in command.__click_params__[-len(options) :]]  # type: ignore[attr-defined]
        return command

    return decorate


def repeated(*names: str, parse: Parse, metavar: str, help: str) -> Decorator:
    """Return an option that may be given many times, all of which `parse` receives."""
    return click.option(*names, multiple=True, callback=parsed(parse), metavar=metavar, help=help)


def refuse_repeats(command: click.Command, ctx: click.Context, args: list[str]) -> None:
    """Refuse an option of one value that is given twice, of which click would keep the last."""
    *_, order = command.make_parser(ctx).parse_args(list(args))
    for option, times in Counter(order).items():
        is_single = isinstance(option, click.Option) and not (option.multiple or option.is_flag)
        if is_single and times > 1:
            raise click.UsageError(f"{option.opts[-1]} takes one value; give it only once")


def _sources(texts: list[str]) -> list[str]:
    from ..io.files import natural_key

    return sorted(texts, key=natural_key)  # a shell expands *.png with 10 before 9


def single(texts: list[str]) -> str:
    if len(texts) > 1:
        raise ValueError(f"got both {texts[0]!r} and {texts[1]!r}; give one for each sensor")
    return texts[0]


def _ignored(texts: list[str]) -> str | list[tuple[int, ...]]:
    if all(re.fullmatch(r"[\d,\s]+", text) for text in texts):
        return [tuple(items([text], int)) for text in texts]
    return single(texts)


def _shape(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"(\d+)\s*[xX×,]\s*(\d+)", text)):
        raise ValueError(f"{text!r} is not HEIGHT,WIDTH, such as 512,640")
    return int(match[1]), int(match[2])


def _each(join: Parse) -> Parse:
    return functools.partial(per_sensor, join=join)


def _settings(texts: list[str]) -> Given:
    settings = defaultdict(list)
    for text in texts:
        ((name, value),) = assignments([text]).items()
        settings[name.replace("-", "_")].append(value)
    if own := settings.keys() & NO_PARAMETERS:
        raise ValueError(f"{own.pop()} is not a parameter of a metric")
    return {name: one_or_list(items(values, literal)) for name, values in settings.items()}


def _merge_black_hot(stack: Given) -> Given:
    if sensors := stack.pop("black_hot_sensor", None):
        stack.setdefault("black_hot", sensors)
    return stack


def _merge_settings(scoring: Given) -> Given:
    settings = scoring.pop("settings", {})
    if twice := settings.keys() & scoring.keys():
        raise ValueError(f"{min(twice)} is given both by its own option and by --set; choose one")
    return settings | scoring


def _fsspec_option(flag: str, name: str, help: str) -> Decorator:
    def parse(texts: list[str]) -> Given:
        pairs = assignments(texts).items()  # all stay text, as a key may look like a number
        if len(pairs) < len(set(texts)):
            raise ValueError("a name is given two values; give each name once")
        return {key: {"true": True, "false": False}.get(v.lower(), v) for key, v in pairs}

    return repeated(flag, name, parse=parse, metavar="NAME=VALUE", help=help)


storage_option = _fsspec_option(
    "--storage-option", "storage_options", "An fsspec option to read, such as anon=true."
)

_OPENING = (
    click.argument("source", nargs=-1, required=True, callback=parsed(_each(_sources))),
    repeated(
        "--scale",
        "scales",
        parse=lambda texts: items(texts, number),
        metavar="N[,N]",
        help="Disk diameter in pixels, odd and at least 3.  [default: 3,5,9]",
    ),
    repeated(
        "--gray-range",
        parse=_each(lambda texts: number(single(texts))),
        metavar="[SENSOR=]N",
        help="Full range of gray levels.  [default: as the files declare]",
    ),
    click.option("--temperature", is_flag=True, help="Read radiometric files as kelvin."),
    click.option("--black-hot", is_flag=True, help="Darker is hotter, in every sensor."),
    repeated(
        "--black-hot-sensor", parse=items, metavar="SENSOR", help="Darker is hotter in this sensor."
    ),
    repeated(
        "--ignore",
        parse=_each(_ignored),
        metavar="[SENSOR=]MASK",
        help="Pixels to leave out: a mask image, or a box as TOP,LEFT,BOTTOM,RIGHT.",
    ),
    click.option(
        "--keep-defects", is_flag=True, help="Score stuck, hot and dead pixels as they are."
    ),
    repeated(
        "--targets",
        parse=_each(single),
        metavar="[SENSOR=]PATH",
        help="Target labels: masks, VOC, YOLO, COCO, CVAT, MOT, VisDrone, VOT or CSV.",
    ),
    repeated("--class", "classes", parse=items, metavar="NAME", help="Keep only this class."),
    click.option(
        "--format",
        metavar="NAME",
        help="That of the labels, if in doubt: mot, visdrone, vot, yolo, yolo-segment, voc, cvat, "
        "coco or csv.",
    ),
    click.option("--box-origin", type=int, help="What boxes' x and y count from: 0 or 1."),
    click.option("--frame-origin", type=int, help="What boxes' frames count from: 0 or 1."),
    click.option("--pattern", help="Make coordinates of file names, such as {site}_{day}_{id}."),
    click.option("--variable", help="The array to read from npz, HDF5, NetCDF or Zarr."),
    repeated("--dims", parse=items, metavar="A,B,C", help="An array's axes, such as y,x,frame."),
    click.option(
        "--raw-shape", callback=parsed(_shape), metavar="HEIGHT,WIDTH", help="Size of raw frames."
    ),
    click.option("--raw-dtype", metavar="TYPE", help="Type of raw pixels, such as '>u2'."),
    click.option("--raw-offset", type=int, help="Bytes before the first raw frame."),
    click.option(
        "--on-error",
        type=click.Choice(["raise", "skip"]),
        help="Stop at an unreadable file, or mark it and go on.  [default: raise]",
    ),
    click.option("--max-pixels", type=int, help="Refuse frames larger than this."),
    storage_option,
)
# `stack` holds the arguments of `open_stack`.
source_options = bundle("stack", *_OPENING, tidy=_merge_black_hot)
# Here it holds those of a `Derivation` too.
footage_options = bundle(
    "stack",
    *_OPENING,
    click.option(
        "--residual", is_flag=True, help="Take each frame less its registered background."
    ),
    click.option(
        "--lag",
        type=click.IntRange(1),
        metavar="N",
        help="The background is of the frames N and 2N away.  [default: 8]",
    ),
    click.option(
        "--every", type=click.IntRange(1), metavar="N", help="Take every Nth frame of each clip."
    ),
    tidy=_merge_black_hot,
)


def cluster_options(function: Command) -> Command:
    """Add --workers and --scheduler, and run the command with that cluster's client active."""

    @click.option(
        "--workers", type=click.IntRange(1), metavar="N", help="Start a local cluster of N workers."
    )
    @click.option("--scheduler", metavar="ADDRESS", help="Join a running dask cluster.")
    @functools.wraps(function)
    def command(workers: int | None, scheduler: str | None, **given: object) -> object:
        with cluster(workers, scheduler):
            return function(**given)

    return command


output_storage_option = _fsspec_option(
    "--output-option", "output_option", "An fsspec option for the output."
)


def _rename_output_option(output: Given) -> Given:
    return {"storage_options": output.pop("output_option", None), **output}


def output_options(function: Command, required: bool = True) -> Command:
    """Pass as `output` the arguments of `write` but for the result, and add the cluster options."""
    path = "-o", "--output", "path"
    return bundle(
        "output",
        click.option(*path, required=required, metavar="STORE", help="Folder or URL."),
        click.option("--overwrite", is_flag=True, help="Replace an atrxr store at that path."),
        output_storage_option,
        tidy=_rename_output_option,
    )(cluster_options(function))


optional_output_options = functools.partial(output_options, required=False)
append_option = click.option(
    "--append", is_flag=True, help="Add new and repaired files, with the store's own options."
)
nested_option = click.option(
    "--nested", is_flag=True, help="Start each scale from the regions of the next larger."
)

settings_option = repeated(
    "--set",
    "settings",
    parse=_settings,
    metavar="NAME=VALUE[,VALUE]",
    help="Any other parameter of a metric. Several values become a dimension.",
)

# `scoring` holds the arguments of `score`.
score_options = bundle(
    "scoring",
    repeated(
        "--metric",
        "metrics",
        parse=lambda texts: "all" if "all" in items(texts) else items(texts),
        metavar="NAME[,NAME]",
        help="A metric, a family, or all.  "
        "[default: m1,m2,m3,v_max,n_regions,difficulty,presence,clutter,n_defects]",
    ),
    repeated("--p", parse=numbers, metavar="N[,N]", help="Percentile of m2 and m3.  [default: 95]"),
    repeated("--z", parse=numbers, metavar="N[,N]", help="Threshold of m1.  [default: 0.5]"),
    nested_option,
    repeated(
        "--edge-sigma",
        parse=numbers,
        metavar="N[,N]",
        help="Width of the edge filter.  [default: 1]",
    ),
    click.option(
        "--window",
        callback=parsed(lambda text: int(text) if text.isdigit() else _shape(text)),
        metavar="N|HEIGHT,WIDTH",
        help="Score each window of this size, which gives a map of the frame.",
    ),
    settings_option,
    tidy=_merge_settings,
)
