"""How label files are to be read, and the errors that name them."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from ..files import File
from ..formats.readers import named_error

LABEL_SUFFIXES = {"xml": "xml", "txt": "txt", "json": "json", "csv": "csv", "tsv": "csv"}
FORMATS = {"voc": "xml", "cvat": "xml", "coco": "json", "csv": "csv"}
FORMATS |= dict.fromkeys(["yolo", "yolo-segment", "mot", "visdrone", "vot"], "txt")


class FixedOrigin(ValueError):
    """`box_origin` contradicts a format that has only one origin."""


@dataclass(frozen=True)
class Reading:
    """How label files are to be read. None leaves a choice to each format."""

    format: str | None = None
    box_origin: int | None = None
    frame_origin: int | None = None

    def __post_init__(self) -> None:
        if self.box_origin not in (None, 0, 1) or self.frame_origin not in (None, 0, 1):
            raise ValueError(
                "box_origin and frame_origin are 0 or 1; "
                f"got {self.box_origin}, {self.frame_origin}"
            )
        if self.format not in (None, *FORMATS):
            raise ValueError(f"format must be one of {', '.join(FORMATS)}; got {self.format!r}")

    def first_pixel(self, usual: int) -> int:
        return usual if self.box_origin is None else self.box_origin

    def first_frame(self, usual: int) -> int:
        return usual if self.frame_origin is None else self.frame_origin


@contextmanager
def blaming(file: File) -> Iterator[None]:
    """Name the file in any error."""
    try:
        yield
    except KeyError as error:
        raise named_error(file, ValueError(f"an entry lacks {error}")) from None
    except UnicodeError:
        raise named_error(file, ValueError("it is not UTF-8 text; save it as that")) from None
    except FixedOrigin:
        raise
    except Exception as error:
        raise named_error(file, error) from None
