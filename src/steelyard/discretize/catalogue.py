"""The discretisers by name."""

from typing import Any

from steelyard.discretize._least_error import TSE
from steelyard.discretize._merging import ChiMerge, KexBins
from steelyard.discretize._splitting import CAIM, MDLP, ChiSplit
from steelyard.discretize.transformer import Discretizer
from steelyard.errors import InputError, listing, match_name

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
