"""Writing files without ever harming an existing one."""

import errno
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, count
from pathlib import Path

from steelyard.errors import InputError

PathLike = str | os.PathLike[str]

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path with the same suffix, which takes `path`'s place only on success."""
    check_outputs([path])
    target = Path(path).resolve()
    scratch = target.with_name(f".{secrets.token_hex(6)}{''.join(target.suffixes[-2:])}")
    try:
        scratch.touch()
        if target.exists():
            shutil.copymode(target, scratch)
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(target)
    except OSError as error:
        if error.errno in _NO_ROOM or error.filename == str(scratch):
            raise OSError(error.errno, os.strerror(error.errno or 0), str(path)) from error
        raise
    finally:
        scratch.unlink(missing_ok=True)


def write_text(path: PathLike, text: str) -> None:
    """Write UTF-8 text atomically."""
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def free_name(path: Path, mark: str = "") -> Path:
    """`path` or, if that is taken, a name beside it with `mark` and if need be a number."""
    marks = chain(["", mark], (f"{mark}-{number}" for number in count(2)))
    names = (path.with_name(path.stem + text + path.suffix) for text in marks)
    return next(name for name in names if not os.path.lexists(name))


def check_outputs(
    outputs: Iterable[PathLike | None], inputs: Iterable[PathLike | None] = ()
) -> None:
    """Refuse, before any work, outputs that cannot be written or would overwrite an input."""
    sources = [Path(source) for source in inputs if source is not None and Path(source).exists()]
    taken: set[Path] = set()
    for output in (Path(output) for output in outputs if output is not None):
        resolved = output.resolve()
        if not resolved.parent.is_dir():
            raise InputError(f"Cannot write {output}: the folder {output.parent} does not exist.")
        if resolved.exists() and not resolved.is_file():
            raise InputError(f"Cannot write {output}: it is a folder or a device, not a file.")
        if not os.access(resolved.parent, os.W_OK):
            raise InputError(f"Cannot write {output}: the folder {output.parent} is read-only.")
        if resolved.exists() and any(resolved.samefile(source) for source in sources):
            raise InputError(f"{output} is also an input. Choose another name for the output.")
        if resolved in taken:
            raise InputError(f"Two outputs are both named {output}. Give each its own name.")
        taken.add(resolved)
