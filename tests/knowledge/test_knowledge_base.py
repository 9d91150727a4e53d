import json
import pickle
import subprocess
import sys
from dataclasses import FrozenInstanceError, replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from scipy.special import expit, softmax

from steelyard import InputError, KnowledgeBase, Notice
from steelyard.knowledge import Rule, parse_conditions
from steelyard.knowledge.decisions import make_losses
from steelyard.knowledge.printing import align, printed_table
from steelyard.tables import make_table
from tests.strategies import bases_with_rows

ROWS = pd.DataFrame({"age": [45, 70, np.nan], "pain": ["<b>x</b>", "none", "none"]})


@pytest.fixture
def kb():
    fields = make_table(ROWS).fields
    texts = {'pain is "<b>x</b>"': np.log(3), "age, graded from 40 to 60": np.log(16)}
    rules = [Rule(parse_conditions(text, fields), (0, w)) for text, w in texts.items()]
    return KnowledgeBase(("no", "yes"), (0, np.log(1 / 4)), rules, "ill", ("age", "pain"))


def test_odds_multiply_as_worked_by_hand(kb):
    # Odds of 1/4 x 3 x 16^(1/4), of 1/4 x 16, and of 1/4.
    np.testing.assert_allclose(kb.predict_proba(ROWS)[:, 1], [0.6, 0.8, 0.2])
    assert kb.predict(ROWS).tolist() == ["yes", "yes", "no"]
    assert (len(kb.rules), kb.n_conditions) == (2, 2)


def test_losses_move_the_decision(kb):
    assert set(replace(kb, losses=make_losses(5, kb.classes)).predict(ROWS)) == {"yes"}


def test_the_event_changes_what_is_shown_and_not_the_scores(kb):
    flipped = replace(kb, event=0)
    assert "ill = yes, against no" in str(kb) and "x 3.0" in str(kb)
    assert "ill = no, against yes" in str(flipped) and "/ 3.0" in str(flipped)
    np.testing.assert_array_equal(flipped.predict_proba(ROWS), kb.predict_proba(ROWS))


def test_it_is_immutable_and_escapes_text_in_notebooks(kb):
    with pytest.raises(FrozenInstanceError):
        kb.rules = ()
    assert "<b>" not in kb._repr_html_() and "&lt;b&gt;" in kb._repr_html_()
    assert kb.to_frame()["odds_multiplier"].round(6).tolist() == [0.25, 3, 16]


@given(bases_with_rows())
def test_scores_equal_a_naive_sum_and_the_explanation(pair):
    kb, rows = pair
    table = kb.conform(rows)
    scores = np.tile(kb.base, (len(rows), 1))
    for rule in kb.rules:
        scores += np.outer(rule.degree(table), rule.weights)
    np.testing.assert_allclose(kb.predict_proba(rows), softmax(scores, axis=1), atol=1e-12)
    last_lines = kb.explain(rows).groupby("row").last()
    explained = last_lines[[f"p_{name}" for name in kb.class_names]]
    np.testing.assert_allclose(explained, softmax(scores, axis=1), atol=1e-12)


@given(bases_with_rows(max_rules=30))
def test_adding_the_printed_weights_by_hand_is_close_enough(pair):
    kb, rows = pair
    binary, table = len(kb.classes) == 2, kb.conform(rows)
    weights = np.array([line[1 : 1 + len(kb.link.scored)] for line in printed_table(kb)[1:]], float)
    totals = np.column_stack([np.ones(len(rows)), *(r.degree(table) for r in kb.rules)]) @ weights
    expected = kb.predict_proba(rows)[:, [kb.event]] if binary else kb.predict_proba(rows)
    np.testing.assert_allclose(
        expit(totals) if binary else softmax(totals, 1), expected, atol=0.005
    )


def test_many_rows_score_as_few_do(kb):
    many = pd.concat([ROWS] * 15_000)
    np.testing.assert_array_equal(kb.predict_proba(many)[-3:], kb.predict_proba(ROWS))
    assert kb.predict_proba(ROWS.iloc[:0]).shape == (0, 2)


@given(bases_with_rows(n_rows=4, respelt=True))
def test_a_row_scores_the_same_alone(pair):
    kb, rows = pair
    alone = [kb.predict_proba(rows.iloc[[row]])[0] for row in range(len(rows))]
    np.testing.assert_allclose(alone, kb.predict_proba(rows), atol=1e-14)


def test_new_data_is_matched_by_name(kb):
    shuffled = ROWS[["pain", "age"]].rename(columns={"age": " Age"}).assign(extra=1)
    for data in (shuffled, ROWS.to_numpy(), ROWS.to_dict("records")):
        np.testing.assert_array_equal(kb.predict_proba(data), kb.predict_proba(ROWS))
    with pytest.raises(InputError, match=r"needs the column 'age'.*Did you mean 'agee'"):
        kb.predict_proba(ROWS.rename(columns={"age": "agee"}))
    with pytest.warns(Notice, match="3 rows with a level unseen in training: 'sharp'"):
        kb.predict_proba(ROWS.assign(pain="sharp"))


@given(bases_with_rows(n_rows=1))
def test_json_gives_back_an_equal_base(pair):
    kb, _ = pair
    assert KnowledgeBase.from_json(kb.to_json()) == kb


def test_the_first_file_format_still_opens(data_folder, kb):
    saved = KnowledgeBase.load(data_folder / "model-version-1.json")
    np.testing.assert_allclose(saved.predict_proba(ROWS), kb.predict_proba(ROWS))


def edited(text, **changes):
    return json.dumps(json.loads(text) | changes)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda text: text[:-40], "cut short"),
        (lambda text: pickle.dumps(text), "not a Steelyard model"),
        (lambda text: "[]", "not a Steelyard model"),
        (lambda text: edited(text, version=3), "newer Steelyard"),
        (lambda text: edited(text, classes=["no", "no"]), "distinct classes"),
        (lambda text: edited(text, base={"weights": [0], "counts": []}), "one weight for each"),
        (lambda text: edited(text, base={"weights": [0, np.nan], "counts": []}), "Weights"),
        (lambda text: edited(text, columns=[]), "no column"),
        (lambda text: text.replace('"if"', '"when"'), "unknown field `when`"),
    ],
)
def test_a_damaged_file_gets_a_clear_error(kb, damage, cause):
    with pytest.raises(InputError, match=cause):
        KnowledgeBase.from_json(damage(kb.to_json()))


def test_a_failed_save_leaves_the_old_file_whole(kb, tmp_path, monkeypatch):
    path = tmp_path / "model.json"
    kb.save(path)

    def interrupt(descriptor):
        raise KeyboardInterrupt

    monkeypatch.setattr("os.fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        replace(kb, rules=()).save(path)
    assert KnowledgeBase.load(path) == kb
    assert list(tmp_path.iterdir()) == [path]


def test_loading_and_scoring_import_neither_numba_nor_scikit_learn(kb, tmp_path):
    kb.save(tmp_path / "model.json")
    script = (
        "import sys; from steelyard import KnowledgeBase\n"
        "print(KnowledgeBase.load('model.json').predict({'age': 70, 'pain': 'none'})[0])\n"
        "print({'numba', 'sklearn'} & set(sys.modules))"
    )
    printed = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert printed.split() == ["yes", "set()"]


def test_wide_letters_line_up():
    assert align([["年齢", "1"], ["age", "22"]]) == ["年齢   1", "age   22"]
