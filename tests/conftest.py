import io
import os
from dataclasses import dataclass
from pathlib import Path

import matplotlib
import pytest
from hypothesis import HealthCheck, settings

from steelyard.cli.app import main

# Without it, scikit-learn skips one of its estimator checks.
os.environ["SCIPY_ARRAY_API"] = "1"
matplotlib.use("Agg")
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=30,
    database=None,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")


@dataclass
class Outcome:
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys, monkeypatch):
    """Run `steelyard` in this process. An exception that would show a traceback fails the test."""
    # Otherwise a slow machine would add lines of progress.
    monkeypatch.setattr("steelyard.cli._terminal._QUIET_SECONDS", float("inf"))

    def run(*arguments, stdin=b""):
        typed = stdin.encode() if isinstance(stdin, str) else stdin
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(typed), encoding="utf-8"))
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Outcome(stop.value.code or 0, *capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def data_folder():
    """Small made-up tables."""
    return Path(__file__).parent / "data"
