"""Real engines. Each scores a frame by an export, and returns its results as a frame."""

import multiprocessing
import os
import shutil
import signal
import sqlite3
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing, contextmanager
from functools import partial

import duckdb
import pandas as pd
import psycopg
import pytest

from steelyard.export import to_pmml, to_python
from steelyard.export.sql._dialects import identifier
from tests.export import evaluators
from tests.tools import require

SQL_TYPES = {"f": "DOUBLE PRECISION", "i": "BIGINT", "b": "BOOLEAN", "M": "TIMESTAMP"}


def cells_of(frame):
    """Rows of plain values: None for a gap, and dates as ISO text."""

    def plain(value):
        return None if pd.isna(value) else str(value) if isinstance(value, pd.Timestamp) else value

    return [[plain(value) for value in row] for row in frame.astype(object).to_numpy().tolist()]


class Database:
    def __init__(self, dialect, connection):
        self.dialect, self.connection = dialect, connection

    def load(self, frame, table="patients", types=None):
        types = {name: SQL_TYPES.get(frame[name].dtype.kind, "TEXT") for name in frame} | (
            types or {}
        )
        columns = ", ".join(f"{identifier(name)} {types[name]}" for name in frame)
        self.connection.execute(f"DROP TABLE IF EXISTS {identifier(table)}")
        self.connection.execute(f"CREATE TABLE {identifier(table)} ({columns})")
        rows, mark = cells_of(frame), "%s" if self.dialect == "postgresql" else "?"
        values = ", ".join([f"({', '.join([mark] * frame.shape[1])})"] * len(rows))
        cells = [cell for row in rows for cell in row]
        self.connection.execute(f"INSERT INTO {identifier(table)} VALUES {values}", cells)

    def select(self, query):
        cursor = self.connection.execute(query)
        return pd.DataFrame(cursor.fetchall(), columns=[item[0] for item in cursor.description])

    def __call__(self, kb, frame, table="patients", types=None):
        self.load(frame, table, types)
        return self.select(kb.to_sql(table, self.dialect))


@pytest.fixture
def sqlite():
    with closing(sqlite3.connect(":memory:")) as connection:
        yield Database("sqlite", connection)


@pytest.fixture(name="duckdb")
def duck():
    with duckdb.connect(config={"threads": 1}) as connection:
        yield Database("duckdb", connection)


@contextmanager
def postgresql_server():
    """Yields the folder of a throwaway server, which listens only on a socket there."""
    programs = require("postgresql").resolve().parent
    # The server refuses to run as root, and its user cannot enter pytest's folders.
    owner = "postgres" if os.geteuid() == 0 else None
    with tempfile.TemporaryDirectory() as folder:
        if owner:
            shutil.chown(folder, owner)
        how = {"user": owner, "cwd": folder, "stdout": subprocess.DEVNULL}
        setup = ["--no-sync", "--auth=trust", "-U", "tester", "-E", "UTF8", "--locale=C"]
        subprocess.run([programs / "initdb", "data", *setup], check=True, **how)
        # Not through pg_ctl, whose server would outlive a test run that is killed.
        start = [programs / "postgres", "-D", "data", "-F", "-h", "", "-k", folder, "-p", "5432"]
        with subprocess.Popen(start, **how) as server:
            try:
                probe = [programs / "pg_isready", "-h", folder, "-p", "5432", "-U", "tester"]
                while subprocess.call([*probe, "-d", "postgres"], **how):
                    assert server.poll() is None, "PostgreSQL did not start"
                    time.sleep(0.05)
                yield folder
            finally:
                server.send_signal(signal.SIGINT)


@pytest.fixture(scope="session")
def postgresql():
    with (
        postgresql_server() as folder,
        psycopg.connect(
            host=folder, port=5432, user="tester", dbname="postgres", autocommit=True
        ) as link,
    ):
        yield Database("postgresql", link)


@pytest.fixture(scope="session")
def java():
    require("java")
    # The Java machine takes over signals and cannot be stopped, so it gets a process of its own.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), evaluators.start) as pool:

        def score(evaluator, kb, frame):
            rows = [dict(zip(frame, cells, strict=True)) for cells in cells_of(frame)]
            results = pd.DataFrame(pool.submit(evaluator, to_pmml(kb), rows).result())
            return results[sorted(results, key=lambda name: name == "caution")]

        yield score


@pytest.fixture(scope="session")
def jpmml(java):
    return partial(java, evaluators.in_jpmml)


@pytest.fixture(scope="session")
def pypmml(java):
    return partial(java, evaluators.in_pypmml)


@pytest.fixture(scope="session")
def python():
    def score(kb, frame):
        module = {}
        exec(to_python(kb), module)
        rows = frame.to_dict("records")
        if kb.link.outcome.has_levels:
            shares = [list(module["predict_proba"](row).values()) for row in rows]
            results = pd.DataFrame(shares, columns=kb.link.output_names)
        else:
            results = pd.DataFrame(map(module["outputs"], rows))
        return results.assign(
            prediction=list(map(module["predict"], rows)),
            caution=list(map(module["caution"], rows)),
        )

    return score


@pytest.fixture(params=["sqlite", "postgresql", "duckdb"])
def database(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(params=["python", "sqlite", "postgresql", "duckdb", "jpmml", "pypmml"])
def engine(request):
    return request.getfixturevalue(request.param)
