from typing import Any

import click

from ._judging import clip_option
from ._options import repeated, storage_option
from ._printing import count
from ._tables import WHERE, overwrite_option, print_table, save_table
from ._values import assignments, items, literal, number, parsed

OF_CLIPS = ["file", "frames", "duration", "median", "worst", "worst_source_frame", "worst_code"]


def _length(text: str) -> dict[str, Any]:
    return {"seconds" if text.endswith("s") else "frames": number(text.removesuffix("s"))}


@click.command("export")
@click.argument("store")
@click.option(
    "-o",
    "--output",
    metavar="FILE|DIR",
    help="Save to a .csv, .parquet or .nc file or URL, or with --format to a new folder.",
)
@click.option(
    "--format",
    type=click.Choice(["yolo", "coco", "cvat"]),
    help="Write the frames themselves, with their labels in this format.",
)
@click.option("--frames", metavar="TABLE", help="With --format: the frames that this CSV lists.")
@click.option("--bits", type=click.Choice([8]), help="With --format: stretch frames to 8 bits.")
@repeated("--variable", "variables", parse=items, metavar="NAME[,NAME]", help="Keep only these.")
@click.option("--hardest", type=int, metavar="K", help="Only the K hardest frames.")
@click.option("--easiest", type=int, metavar="K", help="Only the K easiest frames.")
@click.option("--balanced", type=int, metavar="K", help="Only K frames, spread over difficulty.")
@click.option("--stretches", type=int, metavar="K", help="A table of the K hardest runs of frames.")
@click.option(
    "--length",
    callback=parsed(_length),
    metavar="N|Ns",
    help="That of a stretch, in frames or seconds.  [default: 2s, or 50 without times]",
)
@click.option("--clips", is_flag=True, help="A table with a row for each clip.")
@clip_option
@click.option(
    "--by", metavar="METRIC", help="Choose frames by this.  [default: risk, or difficulty]"
)
@click.option("--gap", type=int, help="Least distance between two chosen frames of one clip.")
@repeated(
    "--at",
    parse=lambda texts: {name: literal(value) for name, value in assignments(texts).items()},
    metavar="DIMENSION=LABEL",
    help="Choose frames at this label, such as scale=5 or sensor=lwir.",
)
@overwrite_option
@storage_option
def command(
    store: str,
    output: str | None,
    format: str | None,
    frames: str | None,
    bits: int | None,
    variables: list[str] | None,
    overwrite: bool,
    storage_options: dict[str, object] | None,
    at: dict[str, Any] | None,
    by: str | None,
    gap: int | None,
    clip: str | None,
    length: dict[str, Any] | None,
    clips: bool,
    **counts: int | None,
) -> None:
    """Save a store, a choice of its frames, or a table of its stretches or clips.

    With --format, the frames are saved as pictures with their labels, and stretches as clips too.
    Without -o, the table of stretches or clips is printed.
    """
    import atrxr

    choices = [name for name, k in counts.items() if k is not None] + ["clips"] * clips
    if len(choices) > 1 or (not choices and (at or by or gap or clip)):
        raise ValueError(
            "give just one of --hardest, --easiest, --balanced, --stretches and --clips"
        )
    is_table = clips or "stretches" in choices
    if (length and "stretches" not in choices) or (is_table and gap is not None):
        raise ValueError("--length is for --stretches, and --gap for a choice of single frames")
    if (frames or bits) and not format:
        raise ValueError("--frames and --bits are for pictures; give --format too")
    if frames and choices:
        raise ValueError(f"give either --frames or --{choices[0]}")
    if not output and (format or not is_table):
        raise click.UsageError("Missing option '-o' / '--output'.")

    results = atrxr.store.open_finished(store, storage_options)
    given = {
        "by": by,
        "gap": gap,
        "clip": clip,
        "k": counts.get("".join(choices)),
        **(length or {}),
    }
    for name in choices:
        choose = getattr(atrxr.video if is_table else atrxr, name)
        results = choose(results, **{k: v for k, v in given.items() if v is not None}, **at or {})
    if output and format:
        how: dict[str, Any] = {"stack": store, "bits": bits, "storage_options": storage_options}
        written = atrxr.export(frames or results, output, variables, format=format, **how)
        click.echo(f"Wrote {count(written, 'frame')} to {output}")
    elif output:
        save_table(results, output, overwrite, storage_options, variables)
    else:
        _print(results, variables or (OF_CLIPS if clips else [*WHERE, "score"]))


def _print(table: Any, columns: list[str]) -> None:
    from ..video.timeline import EVENTS

    if by := table.attrs["by"]:
        click.echo(f"By {by}:")
    print_table(table, [*columns, *EVENTS], "No frame has a score.")
