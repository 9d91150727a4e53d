import pytest
from sklearn.base import clone
from sklearn.datasets import load_iris

from steelyard import InputError, KexClassifier
from steelyard.cli._fit_kex import KexOptions, format_risks, make_kex
from steelyard.report.kex import plot_risks
from steelyard.report.style import new_figure

X, Y = load_iris(return_X_y=True)


def test_options_become_parameters():
    options = KexOptions(alpha="0.05,1e-3", n_features="2", ranking="x3, x1", validity="0.5,1")
    model = make_kex(options, max_length=2, min_support=None)
    assert (model.alpha, model.n_features, model.ranking) == ([0.05, 0.001], 2, ["x3", "x1"])
    assert (model.validity, model.max_length, model.min_support) == ([0.5, 1], 2, 5)
    with pytest.raises(InputError, match="--n-features takes numbers"):
        make_kex(KexOptions(n_features="few"))


def test_a_log_gets_a_line_a_fold_and_copies_are_silent(capsys):
    model = make_kex(KexOptions(), cv=3).fit(X, Y)
    clone(model).fit(X, Y)
    lines = capsys.readouterr().err.splitlines()
    assert [line[:13] for line in lines] == [f"After fold {fold}:" for fold in (1, 2, 3)]


def test_a_terminal_gets_the_table_redrawn(capsys, monkeypatch):
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    monkeypatch.setenv("LINES", "50")
    monkeypatch.setenv("COLUMNS", "120")
    model = make_kex(KexOptions(), cv=2).fit(X, Y)
    text, drawn = format_risks(model.risk_table_), capsys.readouterr().err
    assert text in drawn
    assert drawn.count(f"\x1b[{len(text.splitlines()) + 1}F") == 1


@pytest.mark.parametrize(("criterion", "measure"), [("brier", "error"), ("bound", "bound")])
def test_the_plot_has_a_line_for_each_level(criterion, measure):
    table = (
        KexClassifier([1], [0.05, 0.01], n_features=[1, 2], criterion=criterion)
        .fit(X, Y)
        .risk_table_
    )
    ax = plot_risks(table, ax=new_figure(6, 4).add_subplot())
    drawn = [list(container[0].get_ydata()) for container in ax.containers]
    assert drawn == [table[measure][table.alpha == alpha].tolist() for alpha in (0.05, 0.01)]
    assert format_risks(table).count("*") == 2
