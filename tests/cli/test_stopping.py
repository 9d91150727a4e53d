"""Signals, closed pipes and disks that take nothing. Most need a process of their own."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import steelyard
from steelyard import KnowledgeBase, RuleClassifier, read_table
from steelyard.rules._size import Path as SearchPath

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Start `steelyard` in a scratch folder with a temporary folder, after a line of Python."""
    monkeypatch.setenv("PYTHONPATH", str(Path(steelyard.__file__).parents[1]))
    monkeypatch.setenv("TMPDIR", str(tmp_path / "temp"))
    monkeypatch.delenv("PYTHONUNBUFFERED", raising=False)
    (tmp_path / "temp").mkdir()

    def run(*arguments, first="", **streams):
        script = (
            "import runpy, signal, sys\nsignal.signal(signal.SIGINT, signal.default_int_handler)\n"
            f"signal.signal(signal.SIGHUP, signal.SIG_DFL)\n{first}\n"
            "runpy.run_module('steelyard', run_name='__main__')"
        )
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE) | streams
        command = [sys.executable, "-c", script, *map(str, arguments)]
        return subprocess.Popen(command, cwd=tmp_path, text=True, **streams)

    return run


@pytest.fixture
def clinic(data_folder):
    return data_folder / "clinic.csv"


@pytest.fixture
def model(clinic, tmp_path):
    table = read_table(clinic)
    fitted = RuleClassifier(n_rules=1).fit(table[["age"]], table["outcome"])
    fitted.knowledge_base_.save(tmp_path / "model.json")
    return "model.json"


def files_in(folder):
    return sorted(path.name for path in folder.rglob("*") if path.name != "temp")


def test_an_interrupted_fit_replaces_no_file(cli, clinic, tmp_path, monkeypatch, request):
    def interrupt(*arguments):
        signal.raise_signal(signal.SIGINT)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, before))
    monkeypatch.setattr(SearchPath, "step", interrupt)
    monkeypatch.chdir(tmp_path)
    earlier = [Path(name) for name in ("m.json", "m-interrupted.json", "r.html")]
    for path in earlier:
        path.write_text("earlier")
    outcome = cli("fit", clinic, "-t", "outcome", "-o", "m.json", "--report", "r.html")
    assert outcome.status == 130 and "Wrote m-interrupted-2.json" in outcome.err
    assert [path.read_text() for path in earlier] == ["earlier"] * 3
    assert KnowledgeBase.load("m-interrupted-2.json").target == "outcome"
    assert "interrupted" in Path("r-interrupted.html").read_text("utf-8")


def test_a_closed_pipe_loses_no_model(start, clinic, tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    options = "-t", "outcome", "-o", "m.json", "--n-rules", 2, "--no-estimate"
    process = start("fit", clinic, *options, stdout=writer, stderr=writer)
    os.close(writer)
    process.communicate()
    assert process.returncode == 0 and len(KnowledgeBase.load(tmp_path / "m.json").rules) == 2


@pytest.mark.parametrize("body", ["stop()", "Finalised(); time.sleep(60)"])
def test_ctrl_c_during_imports_is_one_line(start, clinic, body):
    first = f"""
import time
def stop(*_): signal.raise_signal(signal.SIGINT)
class Finalised: __del__ = stop
class Finder:
    def find_spec(name, *_):
        if name == "typer": {body}
sys.meta_path.insert(0, Finder)"""
    process = start("inspect", clinic, first=first)
    assert process.communicate(timeout=20) == ("", "Interrupted.\n") and process.returncode == 130


@pytest.mark.parametrize(("name", "output"), [("SIGTERM", "out.xlsx"), ("SIGHUP", "out.csv")])
def test_a_signal_while_writing_leaves_no_scratch(start, model, tmp_path, name, output):
    (tmp_path / output).write_text("earlier")
    first = """
import time
from steelyard.cli import predict
def stall(*scored):
    open("stalled", "w").close()
    time.sleep(20)
predict._labels = stall"""
    process = start("predict", model, "-", "-o", output, first=first)
    with process:
        process.stdin.write("age\n50\n60\n")
        process.stdin.close()
        while process.poll() is None and not (tmp_path / "stalled").exists():
            time.sleep(0.02)
        assert list(tmp_path.glob(".*")) and files_in(tmp_path / "temp")
        process.send_signal(number := signal.Signals[name])
        assert (process.stderr.read(), process.wait()) == ("Interrupted.\n", 128 + number)
    assert files_in(tmp_path) == [model, output, "stalled"]
    assert (tmp_path / output).read_text() == "earlier"


@pytest.mark.parametrize("n_rows", [2, 500])
def test_a_workbook_on_a_full_disk_is_one_message(start, model, tmp_path, n_rows):
    (tmp_path / "new.csv").write_text("age\n" + "50\n" * n_rows)
    first = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))"
    process = start("predict", model, "new.csv", "-o", "out.xlsx", first=first)
    assert process.communicate()[1] == "Error: out.xlsx: File too large.\n"
    assert process.returncode == 2 and files_in(tmp_path) == [model, "new.csv"]


def test_kernels_and_charts_need_no_folder_for_a_cache(start, tmp_path, monkeypatch):
    # A file in a folder's place stops even the superuser.
    (tmp_path / "__pycache__").touch()
    for name in ("HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME"):
        monkeypatch.setenv(name, str(tmp_path / "__pycache__"))
    for name in ("NUMBA_CACHE_DIR", "MPLCONFIGDIR"):
        monkeypatch.delenv(name, raising=False)
    (tmp_path / "twice.py").write_text(
        "from steelyard.kernels import kernel\n@kernel\ndef twice(x): return 2 * x"
    )
    first = "import steelyard.report.style, twice; print(twice.twice(21))"
    process = start("--version", first=first)
    assert process.communicate()[0].startswith("42\n") and process.returncode == 0
    assert not files_in(tmp_path / "temp")
