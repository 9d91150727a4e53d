"""Eliciting a prior by questions. Nothing here reads or prints: any interface can drive it."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from steelyard.checks import check_between, check_level
from steelyard.errors import InputError
from steelyard.files import PathLike, write_text
from steelyard.joint._partial import PriorSet, PseudoBestSplit, fall_chance, least_regret, size_grid
from steelyard.joint.statements import FALL, ODDS, Statement, combine, parse_statement
from steelyard.joint.tests import make_design

_SIZES_WHEN_CHOOSING = 13
_THRESHOLDS = 3


@dataclass(frozen=True)
class Question:
    """A question, and the statement that each answer to it amounts to."""

    text: str
    yes: str
    no: str
    unsure: str


class Interview:
    """Asks about the effect until the worst regret is at most `tolerance`, a share of power.

    Call `next_question`, then `tell` its `yes`, `no` or `unsure`, or any other statement. The
    settings are those of `best_two_sided`.
    """

    def __init__(
        self,
        n: float,
        sigma: float = 1,
        level: float = 0.05,
        *,
        test: str = "z",
        null: float | None = None,
        n2: int | None = None,
        tolerance: float = 0.002,
    ) -> None:
        self.design = make_design(test, n, sigma, null, n2)
        self.level = check_level(level, "The level")
        self.tolerance = check_between(tolerance, "The tolerance", 0, 1)
        self._statements: list[Statement] = []
        self._result: PseudoBestSplit | None = None

    @property
    def statements(self) -> list[str]:
        return [statement.text for statement in self._statements]

    @property
    def result(self) -> PseudoBestSplit:
        """The pseudo-best test on what has been told so far."""
        if self._result is None:
            self._result = least_regret(self.design, combine(self._statements), self.level)
        return self._result

    def tell(self, *sentences: str) -> None:
        """Add statements. A contradiction raises `InputError` and changes nothing."""
        statements = [*self._statements, *map(parse_statement, sentences)]
        PriorSet(self.design, combine(statements), self.level, n_sizes=2)
        self._statements, self._result = statements, None

    def undo(self) -> None:
        """Take back the last statement."""
        self._statements, self._result = self._statements[:-1], None

    def save(self, path: PathLike) -> None:
        """Write the answers as text, a statement a line."""
        write_text(path, "".join(f"{sentence}\n" for sentence in self.statements))

    def replay(self, path: PathLike) -> None:
        """Add the statements in a file. Blank lines and those that start with # are skipped."""
        try:
            lines = map(str.strip, Path(path).read_text(encoding="utf-8-sig").splitlines())
        except UnicodeDecodeError:
            raise InputError(f"Cannot read {path}: save it as UTF-8 text.") from None
        self.tell(*(line for line in lines if line and not line.startswith("#")))

    def next_question(self) -> Question | None:
        """The question whose worse answer leaves the least regret; None when done."""
        if self.result.regret <= self.tolerance:
            return None
        return min(self._questions(), key=self._regret_left, default=None)

    def _questions(self) -> Iterator[Question]:
        for topic, known in combine(self._statements).items():
            if known.final:
                continue
            if topic == ODDS:
                yield from _odds_questions(known)
            else:
                yield from self._size_questions(topic, known)

    def _size_questions(self, topic: str, known: Statement) -> Iterator[Question]:
        side = "fall" if topic == FALL else "rise"
        sizes = size_grid(self.design, known, _THRESHOLDS + 2)
        for size in _round_inside(sizes[1:-1], sizes[0], sizes[-1]):
            yield Question(
                f"If the {self.design.parameter} {side}s, will it be by more than {size:g}?",
                yes=f"a {side} is at least {size:g}",
                no=f"a {side} is at most {size:g}",
                unsure=f"no more is known about {topic}",
            )

    def _regret_left(self, question: Question) -> tuple[float, float]:
        """The regret after the worse answer, then after the better one to break near ties."""
        regrets = []
        for answer in (question.yes, question.no):
            known = combine([*self._statements, parse_statement(answer)])
            priors = PriorSet(self.design, known, self.level, _SIZES_WHEN_CHOOSING)
            regrets.append(priors.rough_least_regret / self.result.regret)
        return round(max(regrets), 1), sum(regrets)


def _odds_questions(known: Statement) -> Iterator[Question]:
    chances = np.linspace(fall_chance(known.low), fall_chance(known.high), _THRESHOLDS + 2)[1:-1]
    odds = chances / (1 - chances)
    with np.errstate(divide="ignore"):
        inverse_bounds = 1 / np.array([known.high, known.low])
    for times in _round_inside(odds[odds >= 1], known.low, known.high):
        yield _odds_question("fall", "rise", times)
    for times in _round_inside(1 / odds[odds < 1], *inverse_bounds):
        yield _odds_question("rise", "fall", times)


def _odds_question(likelier: str, other: str, times: float) -> Question:
    comparison = f"{times:g} times as likely as a {other}"
    asked = f"likelier than a {other}" if times == 1 else f"more than {comparison}"
    return Question(
        f"Is a {likelier} {asked}?",
        yes=f"a {likelier} is at least {comparison}",
        no=f"a {likelier} is at most {comparison}",
        unsure=f"no more is known about {ODDS}",
    )


def _round_inside(values: np.ndarray, low: float, high: float) -> list[float]:
    """The values to two digits, which is as fine as beliefs go, if they still divide the range."""
    rounded = sorted({float(f"{value:.2g}") for value in values})
    return [value for value in rounded if low * (1 + 1e-9) < value < high * (1 - 1e-9)]
