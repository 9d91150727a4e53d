"""`steelyard demo`: the whole job on a real table that scikit-learn bundles."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from steelyard.cli._terminal import INTERRUPTED, say, show
from steelyard.errors import Note
from steelyard.files import check_outputs, free_name

CREDIT = (
    "Data: Breast Cancer Wisconsin (Diagnostic), by W. H. Wolberg, W. N. Street and "
    "O. L. Mangasarian, University of Wisconsin; the copy that scikit-learn bundles."
)
_INTRODUCTION = """\
Is a breast mass malignant? Each of 569 rows measures the cell nuclei in one needle aspirate.
We ask for at most 10 conditions, and say that a missed cancer costs as much as 5 false alarms."""
_NUMBER = """\
An outcome may also be a number, a count, an ordered scale or a time to an event. Here is how far
diabetes had progressed after a year, in at most 3 conditions.
Data: Efron, Hastie, Johnstone and Tibshirani (2004); the copy that scikit-learn bundles."""
_NEXT = """\
On your own table:
  steelyard fit DATA --target COLUMN --output model.json --report study.html
  steelyard fit DATA --target EVENT --time COLUMN     a time to an event
  steelyard predict model.json NEW --reasons 4        risks, with reasons
  steelyard evaluate model.json NEW --by COLUMN       validation and drift
  steelyard edit model.json DATA --remove COLUMN --output edited.json
  steelyard export model.json --format scorecard      or SQL, PMML, Python"""
_REPORT = "steelyard-demo.html"


def command(
    folder: Annotated[
        Path, typer.Option(help="Where to write the report. No file is overwritten.")
    ] = Path(),
) -> None:
    """Run a whole study on a real table, and write its report."""
    from sklearn.datasets import load_breast_cancer

    from steelyard.rules.classifier import RuleClassifier
    from steelyard.study import run_study

    check_outputs([free_name(folder / _REPORT)])
    show(f"{_INTRODUCTION}\n{CREDIT}\n")
    bundle = load_breast_cancer(as_frame=True)
    diagnosis = bundle.target.map(dict(enumerate(bundle.target_names.tolist())))
    model = RuleClassifier(max_conditions=10, event="malignant", loss=5)
    study = run_study(bundle.data, diagnosis.rename("diagnosis"), model)
    show(str(study))
    if study.interrupted:
        raise typer.Exit(INTERRUPTED)
    say("Drawing the report...")
    report = free_name(folder / _REPORT)
    replace(study, notices=(Note("credit", text=CREDIT), *study.notices)).write_report(
        report, command="steelyard demo"
    )
    reasons = study.knowledge_base.reasons(bundle.data[:1], n=3).drop(columns="row")
    show("\nWhat raises the first patient's risk most above the average:\n")
    show(reasons.to_string(index=False, float_format="{:+.3f}".format))
    _show_a_number()
    show(f"\n{_NEXT}\nThe report is in {report}. Open it in a browser.")


def _show_a_number() -> None:
    from sklearn.datasets import load_diabetes

    from steelyard.rules.regressor import RuleRegressor

    X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    X = X.rename(columns={"bp": "blood pressure", "s3": "serum hdl", "s5": "serum ltg"})
    model = RuleRegressor(max_conditions=3).fit(X, y.rename("progression"))
    show(f"\n{_NUMBER}\n\n{model.knowledge_base_}")
