"""Any text file as a file of UTF-8."""

from functools import partial
from pathlib import Path
from typing import Any

import chardet

from steelyard.errors import InputError, notify
from steelyard.io.options import option

_SAMPLE_BYTES = 200_000
# With the code pages of DOS and old Macs too, more short files from Windows are misread.
_ERAS = chardet.EncodingEra.MODERN_WEB | chardet.EncodingEra.LEGACY_ISO


def as_utf8(path: Path, encoding: str | None, scratch: Path) -> Path:
    """`path` itself, or a copy of it in UTF-8 at `scratch`."""
    if is_guess := encoding is None:
        with path.open("rb") as file:  # plain ASCII says nothing, and may go on for long
            blocks = iter(partial(file.read, _SAMPLE_BYTES), b"")
            sample = next((block for block in blocks if not block.isascii() or 0 in block), b"")
        if not (encoding := chardet.detect(sample, encoding_era=_ERAS)["encoding"]):
            raise InputError(
                f"The file is not a table, or is text that needs {option('encoding')}."
            )
        if encoding.lower().startswith("utf-8"):
            return path
    try:
        with path.open(encoding=encoding, newline="") as source:
            spool(source, scratch)
    except LookupError:
        raise InputError(f"There is no encoding {encoding!r}. Try utf-8 or cp1252.") from None
    except UnicodeError:
        raise wrong_encoding(encoding) from None
    if is_guess:
        notify("decoded", encoding=encoding)
    return scratch


def spool(stream: Any, path: Path) -> Path:
    """Copy a stream to a file, with any text as UTF-8."""
    with path.open("wb") as copy:
        while block := stream.read(1 << 20):
            copy.write(block.encode() if isinstance(block, str) else block)
    return path


def wrong_encoding(name: str) -> InputError:
    return InputError(f"Not all of the file is {name}. Give its encoding in {option('encoding')}.")
