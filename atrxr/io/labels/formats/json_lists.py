"""Decoding COCO's long lists a piece at a time, which is faster and needs little memory."""

import re
from collections.abc import Iterator
from typing import IO, TypeVar

import msgspec

Entry = TypeVar("Entry")
PIECE = 2**17  # bytes
BETWEEN_ENTRIES = re.compile(rb"\}\s*,(?=\s*\{)")
NOT_FINITE = re.compile(rb"(?<=[:,\[\s])(NaN|-?Infinity)(?=\s*[,\]}])")


def decode(text: bytes | msgspec.Raw, kind: type[Entry], strict: bool = False) -> Entry:
    """Unless `strict`, numbers may be text. NaN and Infinity, which Python writes, are null."""
    try:
        return msgspec.json.decode(text, type=kind, strict=strict)
    except msgspec.DecodeError:
        if not NOT_FINITE.search(text):
            raise
    return msgspec.json.decode(NOT_FINITE.sub(b"null", text), type=kind, strict=strict)


def pieces(
    start: bytes, stream: IO[bytes], kind: type[Entry], strict: bool = False
) -> Iterator[list[Entry]]:
    """Yield the entries of a list, of which `start` has been read already."""
    text, done, is_last = start, 0, False
    passed = 0  # bytes before the text
    while not is_last:
        block = stream.read(max(PIECE, len(text) // 2))
        cut, is_last = BETWEEN_ENTRIES.search(block), not block
        if block and not cut:
            text += block
            continue
        piece = b"".join([text, block[: cut.start()], b"}]"]) if cut else text
        try:
            entries = decode(piece, list[kind], strict)  # type: ignore[valid-type]
        except msgspec.ValidationError as error:
            raise ValueError(_in_entry(str(error), done)) from None
        except msgspec.DecodeError as error:
            if is_last:
                raise _moved(error, passed) from None
            text += block  # the cut fell within an entry, and left a bracket or a string open
            continue
        yield entries
        end = cut.end() if cut else 0
        done, passed = done + len(entries), passed + len(text) + end - 1
        text = b"[" + block[end:]


def _moved(error: msgspec.DecodeError, by: int) -> msgspec.DecodeError:
    return type(error)(re.sub(r"(?<=byte )\d+", lambda at: str(int(at[0]) + by), str(error)))


def _in_entry(message: str, before: int) -> str:
    if not (found := re.fullmatch(r"(.*) - at `\$\[(\d+)\]\.?(\w*).*`", message)):
        is_too_long = "at most length" in message  # msgspec does not say where
        return (
            "a bbox has more than four numbers: x, y, width and height" if is_too_long else message
        )
    fault, entry, key = found[1], before + int(found[2]) + 1, found[3]
    if key == "score":
        return f"the score of entry {entry} is not a finite number; mend it, or remove the entry"
    if key == "bbox":
        return f"the bbox of entry {entry} is not four numbers: x, y, width and height"
    return f"{f'the {key} of ' * bool(key)}entry {entry} is not as in COCO: {fault}"
