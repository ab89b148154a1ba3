"""Names are text: none of their characters may act on the terminal that shows them."""

import logging
import re
from typing import Any, TextIO

# Control codes, marks that reorder or break a line, and the bytes of a name that is not UTF-8.
ACTIVE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(text: str) -> str:
    r"""Return text as one line, with each control code spelled out, such as ``\x1b``."""
    return ACTIVE.sub(lambda found: ascii(found[0])[1:-1], text)


def printable_lines(text: str) -> str:
    return "\n".join(map(printable, text.split("\n")))


class Printable:
    """A stream that passes on no control code but the end of a line."""

    def __init__(self, stream: TextIO) -> None:
        self.stream = stream

    def write(self, text: str) -> int:
        self.stream.write(printable_lines(text))
        return len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.stream, name)


def _printable_record(record: logging.LogRecord) -> bool:
    record.msg, record.args = printable(record.getMessage()), ()
    return True


logging.getLogger("atrxr").addFilter(_printable_record)
