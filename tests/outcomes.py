"""Made-up cases with every kind of outcome, from one known score."""

from functools import partial

import numpy as np
import pandas as pd

from steelyard import OrdinalRuleClassifier, RuleClassifier, RuleRegressor, RuleSurvival

KINDS = ["time", "number", "count", "ordered"]
LEARNERS = {
    "classes": RuleClassifier,
    "time": RuleSurvival,
    "number": RuleRegressor,
    "count": partial(RuleRegressor, family="poisson"),
    "ordered": OrdinalRuleClassifier,
}
LEVELS = ["none", "mild", "bad", "dire"]
RULES = ["age, graded from 40 to 80", "smoker is yes", "ward is east"]
WEIGHTS = np.array([1.2, 0.7, -0.6])


def design(X):
    columns = ((X.age - 40) / 40).clip(0, 1), X.smoker == "yes", X.ward == "east"
    return pd.DataFrame(dict(zip(["age", "smoker", "east"], columns, strict=True)), dtype=float)


def true_risk(X, time):
    """Under a Weibull baseline."""
    return 1 - np.exp(-((time / 900) ** 1.4) * np.exp(design(X) @ WEIGHTS - 0.8))


def cases(n_rows, seed=0):
    """The inputs, and a table of outcomes. Censoring is independent of everything."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "age": rng.uniform(30, 90, n_rows).round(1),
            "smoker": rng.choice(["no", "yes"], n_rows, p=[0.6, 0.4]),
            "ward": rng.choice(["east", "north", "west"], n_rows),
            "noise": rng.normal(size=n_rows).round(2),
        }
    )
    score = design(X).to_numpy() @ WEIGHTS - 0.8
    failure = 900 * (rng.exponential(size=n_rows) / np.exp(score)) ** (1 / 1.4)
    leaving, years = rng.uniform(100, 2000, n_rows), rng.uniform(0.5, 4, n_rows).round(2)
    latent = score + rng.logistic(size=n_rows)
    outcomes = {
        "time": np.minimum(failure, leaving),
        "event": (failure <= leaving).astype(int),
        "number": 130 + 10 * (score + rng.normal(size=n_rows)),
        "count": rng.poisson(years * np.exp(score)),
        "years": years,
        "ordered": pd.Categorical.from_codes(np.digitize(latent, [-1, 0.3, 1.5]), LEVELS, True),
        "classes": (latent > 0.3).astype(int),
    }
    return X, pd.DataFrame(outcomes)


def roles(kind, outcomes):
    """The keywords of `fit`."""
    if kind == "time":
        return {"y": outcomes[["time", "event"]]}
    return {"y": outcomes[kind]} | ({"exposure": outcomes.years} if kind == "count" else {})


def fitted(kind, X, outcomes, *, fit=(), **settings):
    return LEARNERS[kind](**settings).fit(X, **roles(kind, outcomes), **dict(fit))


def with_true_rules(kind, **settings):
    return LEARNERS[kind](n_rules=3, expert_rules=RULES, **settings)


def outside_fit(kind, X, outcomes):
    """The three weights and their standard errors, by lifelines or statsmodels."""
    import statsmodels.api as sm
    from statsmodels.miscmodels.ordinal_model import OrderedModel

    from tests.tools import reference

    columns = design(X)
    if kind == "time":
        cox = reference("lifelines").CoxPHFitter()
        cox.fit(columns.join(outcomes[["time", "event"]]), "time", "event")
        return cox.params_.to_numpy(), cox.standard_errors_.to_numpy()
    if kind == "ordered":
        model = OrderedModel(outcomes.ordered, columns, distr="logit")
        result = model.fit(method="bfgs", disp=False)
        return result.params.to_numpy()[:3], result.bse.to_numpy()[:3]
    if kind == "count":
        model = sm.GLM(
            outcomes["count"],
            sm.add_constant(columns),
            sm.families.Poisson(),
            exposure=outcomes.years,
        )
        results = model.fit(scale="X2"), model.fit(cov_type="HC0")
    else:
        model = sm.OLS(outcomes.number, sm.add_constant(columns))
        results = model.fit(), model.fit(cov_type="HC3")
    return results[0].params.to_numpy()[1:], np.maximum(*(r.bse.to_numpy()[1:] for r in results))
