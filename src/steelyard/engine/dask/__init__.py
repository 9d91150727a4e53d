"""Tables larger than memory: the `Rows` of both searches, on Dask.

`source` reads partitions, and `counts` counts their classes. `_training` types their columns and
makes `TrainingRows`, whose blocks `_rows` keeps on the workers.
"""

from importlib.util import find_spec
from typing import Any

from steelyard.errors import InputError
from steelyard.tables.frames import is_dask


def is_dask_table(data: Any) -> bool:
    """Whether this is a Dask table or a `DaskTable` of one. Dask is not imported to find out."""
    return is_dask(data) or type(data).__module__ == f"{__name__}.source"


def require_dask(reason: str) -> None:
    """`reason` begins the message, as in "--scheduler joins a cluster"."""
    if not (find_spec("dask") and find_spec("distributed")):
        raise InputError(f"{reason}, which needs Dask: pip install 'steelyard[dask]'")
