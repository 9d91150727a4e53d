import io

import pytest

from steelyard import read_table
from steelyard.errors import collect_notices


@pytest.fixture
def read():
    """Read text or bytes as a file. Gives the frame, and its notices as one text."""

    def run(content, **options):
        content = content.encode() if isinstance(content, str) else content
        with collect_notices() as notices:
            frame = read_table(io.BytesIO(content), **options)
        return frame, "\n".join(notices)

    return run


@pytest.fixture
def column(read):
    """Read cells as the column `x` of a small file. Gives the values, with None for a gap."""

    def run(cells, separator=",", **options):
        lines = [f"row{separator}x", *(f'{n}{separator}"{c}"' for n, c in enumerate(cells))]
        frame, notices = read("\n".join(lines), **options)
        return frame["x"].astype(object).where(frame["x"].notna(), None).tolist(), notices

    return run
