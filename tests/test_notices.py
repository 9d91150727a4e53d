import pickle

from steelyard.errors import Note, merge_notes
from steelyard.notices import WORDING


def unseen(column, rows, *examples):
    return Note("unseen_levels", columns=[column], rows=rows, examples=examples)


def test_notes_about_other_rows_of_a_column_add_up():
    notes = [unseen("ward", 1, "A"), unseen("town", 1, "Ely"), unseen("ward", 2, "B", "A")]
    assert merge_notes(notes) == [
        "Column 'ward': 3 rows with a level unseen in training: 'A', 'B'.",
        "Column 'town': 1 row with a level unseen in training: 'Ely'.",
    ]


def test_cells_are_withheld_whatever_they_hold_and_however_they_are_worded(monkeypatch):
    monkeypatch.setitem(WORDING, "unseen_levels", "{examples} ({columns}, {rows})")
    note = unseen("ward", 2, """O'Neil, "Pat\"""", "A")
    assert note.withholding("A".__eq__) == "'[…]', 'A' ('ward', 2)"


def test_a_note_keeps_its_facts_between_processes():
    note = pickle.loads(pickle.dumps(unseen("ward", 2, "A")))
    assert (note.code, note.facts["rows"], note.facts["examples"]) == ("unseen_levels", 2, ("A",))
