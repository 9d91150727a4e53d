"""Outside programs that some tests need."""

import os
import shutil
from importlib import import_module
from pathlib import Path

import pytest

_PROGRAMS = {
    "chromium": ("chromium", "chromium-browser", "google-chrome"),
    "firefox": ("firefox-esr", "firefox"),
    "postgresql": ("initdb",),
    "java": ("java",),
}


def require(tool):
    """The path of "chromium", "firefox", "java" or, for "postgresql", its `initdb`.

    Without the tool the test is skipped, or fails if STEELYARD_REQUIRE_TOOLS is set.
    """
    # Debian keeps PostgreSQL's server programs off the PATH.
    folders = [*os.get_exec_path(), *map(str, Path("/usr/lib/postgresql").glob("*/bin"))]
    for program in _PROGRAMS[tool]:
        if found := shutil.which(program, path=os.pathsep.join(folders)):
            return Path(found)
    reason = f"{tool} is not installed"
    if os.environ.get("STEELYARD_REQUIRE_TOOLS"):
        pytest.fail(f"{reason}, and STEELYARD_REQUIRE_TOOLS is set", pytrace=False)
    pytest.skip(reason)


def reference(package):
    """An outside library that `make test` installs, but that the `test` extra cannot."""
    if os.environ.get("STEELYARD_REQUIRE_TOOLS"):
        return import_module(package)
    return pytest.importorskip(package)
