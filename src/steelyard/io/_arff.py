"""Weka's ARFF, dense or sparse."""

import re
from pathlib import Path

import pyarrow as pa

from steelyard.errors import InputError
from steelyard.io._layout import tidy_names

_START = re.compile(rb"(\xef\xbb\xbf)?(\s*%[^\r\n]*[\r\n])*\s*@relation\s", re.IGNORECASE)
_ATTRIBUTE = r"""(?im)^[ \t]*@attribute\s+('[^'\n]*'|"[^"\n]*"|[^\s{]++)[ \t]*"""


def is_arff(path: Path) -> bool:
    with path.open("rb") as file:
        return bool(_START.match(file.read(1 << 18)))


def read_arff(path: Path) -> pa.Table:
    import arff

    # The library has no dates, cuts the fraction off an integer, and wants spaces, not tabs.
    text = re.sub(_ATTRIBUTE, r"@attribute \1 ", path.read_text("utf-8-sig"))
    text = re.sub(_ATTRIBUTE + r" date\b.*", r"@attribute \1 string", text)
    text = re.sub(_ATTRIBUTE + r" (integer|real|numeric)\b.*", r"@attribute \1 numeric", text)
    try:
        content = arff.loads(re.sub(r"(?im)^[ \t]*@relation\s.*", "@relation table", text, count=1))
    except arff.ArffException as error:  # its own text fails on a cell with a % sign
        cause = error.message.replace("%d", str(error.line))
        raise InputError(f"The file cannot be read as ARFF: {cause}") from None
    columns = []
    for position, (_, kind) in enumerate(content["attributes"]):
        cells = [row[position] for row in content["data"]]
        values = pa.array(cells, pa.float64() if kind == "NUMERIC" else pa.string())
        # Declared levels stay levels, even if they look like numbers.
        are_codes = isinstance(kind, list) and any(re.match(r"-?\d", level or "") for level in kind)
        columns.append(values.dictionary_encode() if are_codes else values)
    return pa.table(columns, names=tidy_names([name for name, _ in content["attributes"]]))
