"""The six discretisers."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from steelyard.checks import check_level, check_whole
from steelyard.discretize._least_error import least_error
from steelyard.discretize._merging import chi_merge, kex_bins, kex_groups
from steelyard.discretize._splitting import caim, chi_split, mdlp
from steelyard.discretize.transformer import Discretizer
from steelyard.errors import InputError, listing, match_name

MOST_BINS = 1_000_000


@dataclass(eq=False, repr=False)
class ChiMerge(Discretizer):
    """Merges the most alike adjacent intervals until all differ at level `alpha`.

    With `max_bins`, merging goes on until no more than that many are left.
    """

    alpha: float = 0.05
    _: KW_ONLY
    max_bins: int | None = None

    def check_parameters(self) -> None:
        check_level(self.alpha)
        check_whole(self.max_bins, "max_bins", most=MOST_BINS, also=[None])

    def _cut(self, counts: np.ndarray) -> np.ndarray:
        return chi_merge(counts, self.alpha, self.max_bins)


@dataclass(eq=False, repr=False)
class ChiSplit(Discretizer):
    """Splits at the largest chi-square while it is significant at level `alpha`.

    The default `correction` allows for having picked the best of many cuts; `None` does not.
    If `max_bins` stops the splitting, the strongest cuts are kept.
    """

    alpha: float = 0.05
    _: KW_ONLY
    correction: str | None = "maximum"
    max_bins: int = 1000

    def check_parameters(self) -> None:
        check_level(self.alpha)
        check_whole(self.max_bins, "max_bins", most=MOST_BINS)
        if self.correction not in ("maximum", None):
            raise InputError(f"correction must be 'maximum' or None, not {self.correction!r}.")

    def _cut(self, counts: np.ndarray) -> np.ndarray:
        return chi_split(counts, self.alpha, self.correction is not None, self.max_bins)


class CAIM(Discretizer):
    """Maximises class-attribute interdependence, with at least an interval for each class."""

    def _cut(self, counts: np.ndarray) -> np.ndarray:
        return caim(counts)


@dataclass(eq=False, repr=False)
class TSE(Discretizer):
    """Finds the least training-set error that `max_bins` intervals or fewer can reach."""

    max_bins: int = 5

    def check_parameters(self) -> None:
        check_whole(self.max_bins, "max_bins", most=MOST_BINS)

    def _cut(self, counts: np.ndarray) -> np.ndarray:
        return least_error(counts, self.max_bins)


@dataclass(eq=False, repr=False)
class KexBins(Discretizer):
    """KEX's own method: joins neighbouring values that point to one class at level `alpha`.

    With `group_levels`, the levels of a column without an order are joined in the same way.
    """

    alpha: float = 0.05
    _: KW_ONLY
    group_levels: bool = False

    def check_parameters(self) -> None:
        check_level(self.alpha)

    def _cut(self, counts: np.ndarray) -> np.ndarray:
        return kex_bins(counts, self.alpha)

    def find_groups(self, counts: np.ndarray) -> np.ndarray:
        return kex_groups(counts, self.alpha) if self.group_levels else super().find_groups(counts)


@dataclass(eq=False, repr=False)
class MDLP(Discretizer):
    """Fayyad and Irani's method: splits by entropy while that shortens the description.

    If `max_bins` stops the splitting, the strongest cuts are kept.
    """

    _: KW_ONLY
    max_bins: int = 1000

    def check_parameters(self) -> None:
        check_whole(self.max_bins, "max_bins", most=MOST_BINS)

    def _cut(self, counts: np.ndarray) -> np.ndarray:
        return mdlp(counts, self.max_bins)


DEFAULT_DISCRETIZER = "chisplit"
DISCRETIZERS: dict[str, type[Discretizer]] = {
    "chimerge": ChiMerge,
    "chisplit": ChiSplit,
    "caim": CAIM,
    "tse": TSE,
    "kex": KexBins,
    "mdlp": MDLP,
}


def make_discretizer(choice: str | Discretizer, **parameters: Any) -> Discretizer:
    """A checked discretiser: the one given, or the one named, with those `parameters` set."""
    if isinstance(choice, str):
        name = match_name(choice, list(DISCRETIZERS), "discretiser")
        choice = DISCRETIZERS[name]()
        if unknown := parameters.keys() - choice.get_params().keys():
            raise InputError(f"The discretiser {name!r} has no setting {listing(sorted(unknown))}.")
        choice.set_params(**parameters)
    if not isinstance(choice, Discretizer):
        raise InputError(
            f"The discretiser must be one of {listing(DISCRETIZERS, 6)}, "
            f"or an object from steelyard.discretize, not {choice!r}."
        )
    choice.check_parameters()
    return choice
