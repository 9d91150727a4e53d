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
    show("\nOn your own table: steelyard fit DATA --target COLUMN --report study.html")
    show(f"The report is in {report}. Open it in a browser.")
