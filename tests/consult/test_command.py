import pytest

from steelyard import InputError, KnowledgeBase
from steelyard.consult.replies import Control, read_reply
from steelyard.knowledge import Gap, Graded, Levels, Rule
from steelyard.tables import Field, Kind

AGE = Field("age", Kind.NUMBER)
INCOME, SEEN = Field("income", Kind.NUMBER, usual=(0, 9000)), Field("seen", Kind.DATE)
PAIN = Field("pain", Kind.CATEGORY, ("mild", "none", "severe"))
SMOKER = Field("smoker", Kind.BOOLEAN, ("false", "true"))


@pytest.fixture
def consult(cli, tmp_path):
    rules = [
        Rule([Levels(PAIN, ("none",), negated=True)], (0, 4)),
        Rule([Graded(AGE, 40, 80)], (0, 2)),
        Rule([Gap(AGE)], (0, 1.5)),
    ]
    inputs = ("age", "pain", "town")
    clinic = KnowledgeBase(("no", "yes"), (0, -4.5), rules, target="ill", inputs=inputs)

    def run(*options, typed="", kb=clinic):
        kb.save(tmp_path / "model.json")
        return cli("consult", tmp_path / "model.json", *options, stdin=typed)

    return run


def test_a_whole_consultation(consult):
    out = consult(typed="severe\n60\n").out
    assert "Probability of ill = yes: 1.1% to 82%\npain? (mild, none, severe) severe\n" in out
    assert "Probability of ill = yes: 38% to 82%\nage? (a number) 60\n" in out
    assert "IF age, graded from 40 to 80 (applies 50%)  +1.00" in out
    assert out.endswith("Probability of ill = yes: 62%\nDecision: yes\n")


def test_it_stops_early_unless_told_to_go_on(consult):
    assert consult(typed="none\n").out.endswith("Decision: no\nNo value of age could change it.\n")
    assert consult("--all", typed="none\n80\n").out.endswith(": 7.6%\nDecision: no\n")


def test_dont_know_scores_as_missing_and_keeps_the_range(consult):
    unknown = consult(typed="mild\ndon't know\n").out
    assert "yes: 73%\nThat is with age unknown" in unknown
    assert unknown.endswith("38% to 82%\nDecision: yes\nA value of age could change it.\n")
    assert consult(typed="mild\nmissing\n").out.endswith(": 73%\nDecision: yes\n")


def test_why_shows_the_waiting_rules_and_asks_again(consult):
    out = consult(typed="other\nwhy?\nhelp\n40\n").out
    reason = out.partition("why?\n")[2]
    assert reason.startswith("age is needed by 2 undecided rules:\n  IF age, graded")
    assert "IF pain is not none" in reason.partition("So far:")[2].partition("age?")[0]
    assert out.count("age? (a number)") == 3


def test_back_takes_back_an_answer(consult):
    outcome = consult(typed="back\nsevere\nback\nnone\n")
    assert "no answer to take back" in outcome.err
    assert "Decision: no" in outcome.out


@pytest.mark.parametrize("typed", ["mild\nquit\n", "mild\n"])
def test_stopping_gives_what_is_known(consult, typed):
    outcome = consult(typed=typed)
    assert outcome.status == 0
    assert "38% to 82%\nUndecided" in outcome.out


def test_a_person_is_asked_again_but_a_script_is_stopped(consult, monkeypatch):
    outcome = consult(typed="sever\nnone\n")
    assert (outcome.status, "Did you mean 'severe'" in outcome.err) == (2, True)
    monkeypatch.setattr("steelyard.cli.consult._has_person", lambda: True)
    assert "Decision: no" in consult(typed="sever\nnone\n").out


def test_answers_given_in_advance(consult):
    outcome = consult("--given", "Pain=mild", "--given", "age=?", "--given", "town=Köln")
    assert "?" not in outcome.out
    assert "A value of age could change it" in outcome.out
    assert "no rule uses 'town'" in outcome.err


@pytest.mark.parametrize("given", ["age", "age=", "agee=3", "age=old", "age=why", "age=inf"])
def test_a_bad_advance_answer_is_refused(consult, given):
    outcome = consult("--given", given)
    assert (outcome.status, outcome.out) == (2, "")


def test_many_classes_and_text_that_would_drive_the_terminal(consult):
    field = Field("a=b\x1b[2J", Kind.CATEGORY, ("[red]x", "y\x1b[0m"))
    kb = KnowledgeBase(
        ("a", "b", "c\x07"), (1, 0, 0), [Rule([Levels(field, ("[red]x",))], (0, 0, 3))]
    )
    out = consult(typed="why\n[red]x\n", kb=kb).out
    assert not {"\x1b", "\x07"} & set(out)
    assert out.endswith('a 11%; b 4.2%; "c\\u0007" 84%\nDecision: "c\\u0007"\n')
    assert "84%\nDecision" in consult("--given", f"{field.name}=[red]x", kb=kb).out


@pytest.mark.parametrize(
    ("field", "text", "reply"),
    [
        (PAIN, " Severe ", "severe"),
        (PAIN, "s", "severe"),
        (PAIN, "none", "none"),
        (SMOKER, "y", "yes"),
        (SMOKER, "No", "false"),
        (AGE, "", Control.HELP),
        (AGE, "NA", Control.MISSING),
        (AGE, "5,5", "5.5"),
        (AGE, "1.600", "1.6"),
        (INCOME, "1 600", "1600"),
        (SEEN, "25/03/2024", "2024-03-25"),
        (Field("x", Kind.CATEGORY, ("unknown", "why")), "unknown", "unknown"),
        (Field("x", Kind.CATEGORY, ("unknown", "why")), "/why", Control.WHY),
    ],
)
def test_replies(field, text, reply):
    assert read_reply(field, text) == reply


@pytest.mark.parametrize(
    ("field", "text"),
    [
        (AGE, "5,500"),
        (AGE, "inf"),
        (AGE, "154 lb"),
        (INCOME, "1.600"),
        (SEEN, "01/02/2024"),
        (SMOKER, "other"),
    ],
)
def test_unclear_replies_are_not_guessed(field, text):
    with pytest.raises(InputError):
        read_reply(field, text)


USUAL_AGE = Field("age", Kind.NUMBER, usual=(20, 90))
BY_AGE = KnowledgeBase(("no", "yes"), (0, -1), [Rule([Graded(USUAL_AGE, 40, 80)], (0, 2))])
CAUTION = "Caution: age = 450 is out of range (usually 20 to 90)."


@pytest.mark.parametrize(("typed", "decision"), [("450\ny\n", "yes"), ("450\nn\n45\n", "no")])
def test_a_person_confirms_an_unusual_answer(consult, monkeypatch, typed, decision):
    monkeypatch.setattr("steelyard.cli.consult._has_person", lambda: True)
    before, after = consult(typed=typed, kb=BY_AGE).out.split("Keep it? (y/n)")
    assert CAUTION in before and (CAUTION in after) == (decision == "yes")
    assert after.endswith(f"Decision: {decision}\n")


def test_a_script_is_cautioned_but_not_asked(consult):
    out = consult(typed="450\n", kb=BY_AGE).out
    assert CAUTION in out and "Keep it?" not in out and out.endswith("Decision: yes\n")


@pytest.mark.parametrize(
    ("age", "cautions"), [(450, [CAUTION]), ("", ["Caution: age is unknown."]), (45, [])]
)
def test_explain_cautions_a_doubtful_row(cli, tmp_path, age, cautions):
    BY_AGE.save(model := tmp_path / "model.json")
    (rows := tmp_path / "rows.csv").write_text(f"age,town\n{age},a\n50,b\n")
    outcome = cli("explain", model, rows, "--row", "1")
    assert outcome.status == 0
    assert [line for line in outcome.out.splitlines() if "Caution" in line] == cautions
