"""The study's speed, its baselines' strength, and its intervals' coverage.

python -m benchmarks.study command|report|shapes|baselines|weights|figures [FOLDER]
python -m benchmarks.study folds|verdicts
"""

import subprocess
import sys
import tempfile
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks import peers, protocol
from steelyard import KnowledgeBase, RuleClassifier, run_study
from steelyard.engine.training import TrainingRows, rows_in_memory
from steelyard.errors import collect_notices
from steelyard.knowledge import Rule, parse_conditions
from steelyard.study import Study, metrics
from steelyard.study._inference import confirm_weights
from steelyard.study._trials import try_unseen
from steelyard.study.baselines import fit_baselines
from steelyard.tables import make_dataset, make_table
from steelyard.tables.roles import Roles

TRUTH = {"a >= 0.5": 1.0, "b < -1 and c >= 0": -1.2, "d, graded from -1 to 1": 0.8, "e >= 1.5": 0.0}
BASE = -1.0
DESIGNS = ("independent", "counts", "survey", "groups")
SIZES, SIGNALS = (100, 300, 1_000), {"weak": 0.5, "strong": 1.4}


def made_up(n_rows: int, rng: np.random.Generator, n_columns: int = 5) -> pd.DataFrame:
    names = [*"abcde", *(f"x{n}" for n in range(5, n_columns))]
    return pd.DataFrame(rng.normal(size=(n_rows, n_columns)).round(3), columns=names)


def true_base() -> KnowledgeBase:
    fields = make_table(made_up(1, np.random.default_rng(0))).fields
    rules = tuple(Rule(parse_conditions(text, fields), (0, w)) for text, w in TRUTH.items())
    return KnowledgeBase((0, 1), (0, BASE), rules, inputs=tuple("abcde"))


def as_rows(roles: Roles, is_survey: bool = False) -> TrainingRows:
    kind = "survey" if is_survey else "frequency"
    return rows_in_memory(make_dataset(*roles[:3], weight_kind=kind, groups=roles.groups))


def draw(design: str, n_cases: int, rng: np.random.Generator) -> Roles:
    """Made-up cases from `true_base`, as each design would bring them."""
    X = made_up(n_cases, rng)
    X = X.round() if design == "counts" else X
    y = pd.Series((rng.random(n_cases) < true_base().predict_proba(X)[:, 1]).astype(int), name="y")
    if design == "counts":
        counts = X.assign(y=y).value_counts().reset_index()
        return Roles(counts[list("abcde")], counts["y"], counts["count"])
    if design == "survey":
        return Roles(X, y, 1_000 * rng.lognormal(0, 0.8, n_cases))
    if design == "groups":  # the worst case: a patient's visits are copies
        visits = np.repeat(np.arange(n_cases), rng.integers(1, 6, n_cases))
        return Roles(X.iloc[visits], y.iloc[visits], None, visits)
    return Roles(X, y)


def weights(_: Path | None, n_runs: int = 300) -> None:
    """How often a weight's interval holds the true weight."""
    kb, truth, rows = true_base(), np.array([BASE, *TRUTH.values()]), []
    for design in DESIGNS:
        for n_cases in (100, 1_000):
            hits = []
            for seed in range(n_runs):
                given = draw(design, n_cases, np.random.default_rng(seed))
                found = confirm_weights(kb, as_rows(given, design == "survey")).of_rules()
                assert found is not None
                covers = (found["low"] <= truth) & (truth <= found["high"])
                hits.append(covers.astype(float).where(found["low"].notna()))
            rates = np.nanmean(hits, axis=0)
            rows.append(
                {"design": design, "cases": n_cases, "all": rates.mean(), "worst": rates.min()}
            )
    protocol.print_table(rows)


def figures(_: Path | None, n_runs: int = 300) -> None:
    """How often the intervals from a test table hold a fixed model's true figures."""
    kb, rows = true_base(), []

    def measure(design: str, n_cases: int, seed: int) -> pd.DataFrame:
        given = draw(design, n_cases, np.random.default_rng(seed))
        rows = as_rows(given, design == "survey")
        return try_unseen(kb, rows, rows.rows, False, seed).assess(kb, rows, "test").of()

    for design in DESIGNS:
        truth = measure(design, 500_000, n_runs)["estimate"]
        runs = (measure(design, 300, seed).reindex(truth.index) for seed in range(n_runs))
        hits = pd.DataFrame([(run["low"] <= truth) & (truth <= run["high"]) for run in runs])
        rows.append({"design": design, **hits.mean()})
    protocol.print_table(rows)


def draw_signal(n_rows: int, strength: float, seed: int) -> tuple[pd.DataFrame, np.ndarray]:
    """Made-up rows, of whose eight columns three matter, and each row's true risk."""
    X = made_up(n_rows, np.random.default_rng([seed, n_rows, 1]), 8)
    return X, expit(
        -0.7 + strength * (X["a"] + 1.2 * (X["b"] > 0.3) - X["c"] / 2 - 0.45)
    ).to_numpy()


def small_study(n_rows: int, strength: float, table: int, seed: int = 0, **options) -> Study:
    X, risks = draw_signal(n_rows, strength, table)
    y = np.random.default_rng([table, n_rows, 2]).random(n_rows) < risks
    return run_study(X, y, RuleClassifier(random_state=seed, n_jobs=1), **options)


def true_figures(kb: KnowledgeBase, strength: float) -> pd.Series:
    """On new rows, each of which counts for both classes, by its true risk."""
    X, risks = draw_signal(20_000, strength, 0)
    rows = (
        np.arange(2).repeat(len(X)),
        np.tile(kb.predict_proba(X), (2, 1)),
        np.r_[1 - risks, risks],
    )
    return pd.Series({"auc": metrics.auc(*rows), "log_loss": metrics.log_loss(*rows)})


def folds(_: Path | None, n_runs: int = 100) -> None:
    """How often the intervals from folds hold the true figures of the model that was fitted."""
    rows = []
    for n_rows, (signal, strength) in product(SIZES, SIGNALS.items()):
        runs = []
        for table in range(1_000, 1_000 + n_runs):
            study = small_study(n_rows, strength, table, baselines=False)
            truth = true_figures(study.knowledge_base, strength)
            own = study.error.of().loc[truth.index]
            holds = (own["low"] <= truth) & (truth <= own["high"])
            widths = own["high"] - own["low"]
            runs.append({"true AUC": truth["auc"], **holds, **widths.add_suffix(" width")})
        rows.append({"rows": n_rows, "signal": signal, **pd.DataFrame(runs).mean()})
    protocol.print_table(rows)


def verdicts(_: Path | None, n_tables: int = 4, n_seeds: int = 10) -> None:
    """The share of seeds that give a table's commonest verdict, on each baseline and on all."""
    rows = []
    for n_rows, (signal, strength) in product(SIZES, SIGNALS.items()):
        shares = []
        for table in range(n_tables):
            studies = (small_study(n_rows, strength, table, seed) for seed in range(n_seeds))
            found = pd.DataFrame([study.error.comparisons["verdict"] for study in studies])
            found["all four"] = found.sum(axis=1)
            shares.append(found.apply(lambda column: column.value_counts(normalize=True).max()))
        rows.append({"rows": n_rows, "signal": signal, **pd.DataFrame(shares).mean()})
    protocol.print_table(rows)


def baselines(folder: Path) -> None:
    """The baselines by the protocol of the quality benchmark, to show that they are fair rivals."""
    rows = []
    for name, X, y in protocol.read_tables(folder):
        cases = make_dataset(X, y, weight_kind="frequency")
        for train, test in protocol.folds(y):
            held = cases.take(test)
            for model, predict in fit_baselines(rows_in_memory(cases.take(train)), 0)[0].items():
                quality = protocol.quality(y.iloc[test], predict(held.table), held.classes)
                rows.append({"table": name, "model": model, **quality})
    means = pd.DataFrame(rows).groupby("model", sort=False).mean(numeric_only=True)
    protocol.print_table(means.reset_index().to_dict("records"))


def _sampled(folder: Path, name: str, n_rows: int) -> pd.DataFrame:
    frame = pd.read_csv(folder / f"{name}.csv")
    return frame.sample(min(n_rows, len(frame)), random_state=0)


def command(folder: Path) -> None:
    """`steelyard fit` as a whole process, against importing what it stands on."""

    def seconds(*arguments: object) -> float:
        words = [sys.executable, *map(str, arguments)]
        work = lambda: subprocess.run(words, check=True, capture_output=True)  # noqa: E731
        return protocol.best_seconds(work, warm_up=False)

    imports, rows = seconds("-c", "import sklearn, pandas, numba"), []
    with tempfile.TemporaryDirectory() as scratch:
        for name in ("credit-g", "adult", "sick"):
            frame, path = _sampled(folder, name, 1_000), Path(scratch, "table.csv")
            frame.to_csv(path, index=False)
            took = seconds("-m", "steelyard", "fit", path, "--target", frame.columns[-1])
            rows.append({"table": name, "fit": took, "imports": imports, "ratio": took / imports})
    protocol.print_table(rows)


def report(folder: Path) -> None:
    """The whole study with its report, against one RuleFit fit."""
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        page = Path(scratch, "study.html")
        for n_rows, name in ((200, "adult"), (5_000, "adult"), (5_000, "spambase")):
            frame = _sampled(folder, name, n_rows)
            X, y = frame.iloc[:, :-1], frame.iloc[:, -1]
            numbers = peers.encoder().fit_transform(X)
            own = _once(run_study, X, y, report=page)
            peer = _once(peers.rule_fit().fit, numbers, y.factorize()[0])
            rows.append({"table": name, "study": own, "RuleFit": peer, "ratio": own / peer})
    protocol.print_table(rows[1:])  # the first is the warm-up


def shapes(_: Path | None) -> None:
    """What the error estimate, the baselines and the report add on awkward tables."""
    rng, rows = np.random.default_rng(0), []
    tables = {
        "warm-up": made_up(200, rng),
        "500,000 x 20": made_up(500_000, rng, 20),
        "50 x 5,000": made_up(50, rng, 5_000),
        "100,000 x 6, 30,000 levels": made_up(100_000, rng).assign(
            place=rng.integers(30_000, size=100_000).astype(str)
        ),
    }
    with tempfile.TemporaryDirectory() as scratch:
        for name, X in tables.items():
            y = rng.random(len(X)) < expit(2 * X["a"] - X["b"])
            fit = _once(RuleClassifier().fit, X, y)
            whole = _once(run_study, X, y, report=Path(scratch, "study.html"))
            rows.append({"table": name, "one fit": fit, "study and report": whole})
    protocol.print_table(rows[1:])


def _once(work, *arguments, **options) -> float:
    return protocol.best_seconds(lambda: work(*arguments, **options), repeats=1, warm_up=False)


if __name__ == "__main__":
    measures = command, report, shapes, baselines, weights, figures, folds, verdicts
    parts = {part.__name__: part for part in measures}
    protocol.silence_warnings()
    with collect_notices():
        parts[sys.argv[1]](Path(sys.argv[2]) if sys.argv[2:] else None)
