"""`steelyard consult`: score one case by answering questions."""

import sys
from typing import Annotated

import typer

from steelyard.cli._options import HorizonOption, ModelArgument
from steelyard.cli._terminal import printable, say, show
from steelyard.consult import Consultation, wording
from steelyard.consult.replies import Control, read_reply, unseen_level
from steelyard.errors import InputError, collect_notices
from steelyard.knowledge import KnowledgeBase
from steelyard.knowledge.printing import heading
from steelyard.tables import Field

_ANSWERS = (Control.UNKNOWN, Control.MISSING, Control.OTHER)


def command(
    model: ModelArgument,
    given: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN=VALUE", help="An answer known in advance. Repeat for more."),
    ] = None,
    exhaustive: Annotated[
        bool, typer.Option("--all", help="Ask on until the prediction is exact.")
    ] = False,
    horizon: HorizonOption = None,
    threshold: Annotated[
        float | None,
        typer.Option(
            metavar="N", help="Decide whether a risk by a time, a mean or a rate reaches this."
        ),
    ] = None,
) -> None:
    """Score one case by answering questions, the most informative first.

    Stops when no answer could change the decision or, without one, the printed prediction.
    """
    kb = KnowledgeBase.load(model)
    case = Consultation(kb if horizon is None else kb.at_horizon(horizon), threshold)
    for assignment in given or ():
        _assign(case, assignment)
    show(heading(case.kb))
    try:
        _interview(case, exhaustive)
    except (EOFError, KeyboardInterrupt):
        show()
    show(f"\n{wording.conclusion(case)}")


def _assign(case: Consultation, assignment: str) -> None:
    # A column's name may itself hold an equals sign.
    names = [f.name for f in case.kb.fields if assignment.startswith(f"{f.name}=")]
    name = max(names, key=len, default=assignment.partition("=")[0])
    text = assignment[len(name) + 1 :]
    if not text.strip():
        raise InputError(f"--given takes COLUMN=VALUE, such as age=70, not {assignment!r}.")
    if name in case.kb.inputs and not names:
        return say(f"Note: no rule uses {name!r}.")
    field = case.field(name)
    reply = read_reply(field, text)
    if isinstance(reply, Control) and reply not in _ANSWERS:
        raise InputError(f"{text!r} is not a value of {field.name!r}.")
    return _record(case, field, reply)


def _interview(case: Consultation, exhaustive: bool) -> None:
    field = case.next_question(exhaustive)
    if field:
        show("Answer ? if you don't know. You can also type missing, why, back, help or quit.")
    while field:
        show(f"\n{wording.prediction(case)}")
        reply = _ask(case, field)
        if reply is Control.QUIT:
            return
        if reply is Control.BACK:
            field = case.undo()
        else:
            _record(case, field, reply)
            if isinstance(reply, str) and (doubts := wording.cautions(case, [field])):
                show(doubts[0])
                if _has_person() and not _read_line("Keep it? (y/n)").lower().startswith("y"):
                    case.undo()
                    continue
            field = case.next_question(exhaustive)


def _ask(case: Consultation, field: Field) -> str | Control:
    """Ask until the reply moves the consultation on."""
    while True:
        try:
            reply = read_reply(field, _read_line(wording.question(field)))
        except InputError as error:
            if not _has_person():
                raise  # the later lines of a script would answer the wrong questions
            say(str(error))
            continue
        if reply is Control.WHY:
            show(wording.why(case, field))
        elif reply is Control.HELP:
            show(wording.HELP)
        elif reply is Control.BACK and not case.n_replies:
            say("There is no answer to take back.")
        else:
            return reply


def _has_person() -> bool:
    return sys.stdin.isatty()


def _read_line(question: str) -> str:
    try:
        line = input(f"{printable(question)} ")
    except UnicodeDecodeError:
        raise InputError(f"That answer is not {sys.stdin.encoding} text.") from None
    if not _has_person():
        print(printable(line))  # as a terminal would; `show` would wipe the question
    return line


def _record(case: Consultation, field: Field, reply: str | Control) -> None:
    if reply is Control.UNKNOWN:
        case.skip(field.name)
    elif reply is Control.OTHER:
        with collect_notices():
            case.answer(field.name, unseen_level(field))
    else:
        case.answer(field.name, None if reply is Control.MISSING else reply)
