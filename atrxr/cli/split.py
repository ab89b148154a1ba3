from typing import Any

import click

from ._judging import clip_option
from ._options import cluster_options, repeated, source_options
from ._printing import count
from ._tables import check_output, file_option, overwrite_option, print_table, save_table
from ._values import assignments, items, literal, number

MOST_SHOWN = 20
SHOWN = ["kind", "split", "clip", "other_split", "other_clip", "frames", "similarity"]


def _shares(texts: list[str]) -> list[float] | dict[str, float]:
    if any("=" in text for text in texts):
        return {name: number(share) for name, share in assignments(items(texts)).items()}
    return items([text.replace("/", ",") for text in texts], number)


def _sets(texts: list[str]) -> str | dict[str, list[str]]:
    if len(texts) == 1:
        return texts[0]
    sets: dict[str, list[str]] = {}
    for text in texts:
        ((name, path),) = assignments([text]).items()
        sets.setdefault(name, []).append(path)
    return sets


@click.command("split")
@file_option
@overwrite_option
@repeated(
    "--shares",
    parse=_shares,
    metavar="[NAME=]N,...",
    help="Of train, val and test, or by name.  [default: 70,15,15]",
)
@click.option("--seed", type=int, help="Another gives another split.  [default: 0]")
@repeated(
    "--check",
    parse=_sets,
    metavar="SPLIT|NAME=PATH",
    help="Check a split instead: a folder, data.yaml, CSV or coordinate, or each set's files.",
)
@click.option("--by", metavar="METRIC", help="Be alike in this, or none.  [default: difficulty]")
@repeated(
    "--at",
    parse=lambda texts: {name: literal(value) for name, value in assignments(texts).items()},
    metavar="DIMENSION=LABEL",
    help="Take the metric at this label, such as scale=5.",
)
@clip_option
@click.option("--similarity", type=float, help="The least of near-duplicates.  [default: 0.8]")
@click.option("--unpaired", is_flag=True, help="The sensors did not see the same scenes.")
@click.option("--stretch", type=int, metavar="N", help="Cut clips into stretches of N frames.")
@click.option("--gap", type=int, metavar="N", help="Frames left out between two.  [default: N/4]")
@click.option("--tolerance", type=float, help="How far a share may be missed.  [default: 0.05]")
@cluster_options
@source_options
def command(
    stack: dict[str, Any],
    output: str | None,
    overwrite: bool,
    check: str | dict[str, list[str]] | None,
    unpaired: bool,
    **options: Any,
) -> None:
    """Make train, val and test sets that share no clip or near-duplicate, or check a split.

    SOURCE is a store, or as for `atrxr score`. With -o, each frame's set is saved, or the leaks of
    a check. A check that finds a leak ends with status 3.
    """
    from .. import check_split, split

    given = {name: value for name, value in options.items() if value is not None}
    given |= {"paired": not unpaired} | ({"by": False} if given.get("by") == "none" else {})
    source, storage_options = stack.pop("source", None), stack.get("storage_options")
    data: Any = source[0] if isinstance(source, list) and len(source) == 1 else source or None
    if check and (unused := given.keys() & {"shares", "seed", "stretch", "gap", "tolerance"}):
        raise ValueError(f"--{min(unused)} is for making a split, not for --check")
    if not check and data is None:
        raise click.UsageError("Give a store or source to split, or a split to --check.")
    check_output(output, overwrite, storage_options)
    found = check_split(check, data, **given, **stack) if check else split(data, **given, **stack)
    click.echo(found)
    if check:
        _print_leaks(found.leaks)
    if output:
        save_table(found.leaks if check else found.frames, output, overwrite, storage_options)
    elif not check:
        click.echo("Nothing is saved; give -o to keep each frame's set.")
    if len(found.leaks):
        raise click.exceptions.Exit(3)


def _print_leaks(leaks: Any) -> None:
    rest = f"; these are the first {MOST_SHOWN}, and -o saves all" * (len(leaks) > MOST_SHOWN)
    click.echo(f"\nFound {count(len(leaks), 'leak')}{rest}:" if len(leaks) else "")
    print_table(leaks[SHOWN][:MOST_SHOWN], SHOWN, "No clip or near-duplicate crosses the sets.")


for parameter in command.params:
    parameter.required = False  # a split that is checked may name its own files
