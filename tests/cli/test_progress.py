"""Long work is never silent for long. The clock is made up, so that no test times the machine."""

import sys
import threading
from itertools import pairwise

import pytest

from steelyard import progress
from steelyard.cli import _terminal


@pytest.mark.parametrize("is_terminal", [False, True])
def test_a_stage_is_repeated_within_two_seconds(capsys, monkeypatch, is_terminal):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: is_terminal)
    now, heard = 0.0, {0.0: ""}
    messenger = _terminal.Messenger(lambda: now)
    messenger.advance("Measuring the error", 2, 5)
    for tenths in range(200):
        now = tenths / 10
        messenger.tick()
        if line := capsys.readouterr().err:
            heard[now] = line
    times = [*heard, now]
    assert times[1] >= 1  # quick work stays quiet
    assert max(later - earlier for earlier, later in pairwise(times)) < 2
    assert "Measuring the error: 2 of 5 (2 s)" in heard[times[1]]


def test_a_step_that_reports_nothing_is_shown_until_the_results(monkeypatch):
    lines, repeated = [], threading.Event()

    def write(stream, text):
        lines.append(text)
        if sum(line.startswith("Learning (") for line in lines) == 3:
            repeated.set()

    monkeypatch.setattr(_terminal, "write", write)
    for name in ("_QUIET_SECONDS", "_SECONDS_BETWEEN_LOG_LINES", "_SECONDS_A_TICK"):
        monkeypatch.setattr(_terminal, name, 0.001)
    others = set(threading.enumerate())
    with _terminal.showing_progress(ticking=True):
        (ticker,) = set(threading.enumerate()) - others
        progress.advance("Learning", 0)
        assert repeated.wait(60)
        _terminal.show("The rules")
        ticker.join(60)
        assert not ticker.is_alive()
    assert lines[-1] == "The rules\n"
