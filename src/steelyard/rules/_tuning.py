"""The search's tuned constants, each with what it trades off. Kernels are compiled with them."""

# The scan.
# Cuts tried in a column, and in all. More find sharper rules, and cost time and luck.
FEWEST_CUTS, MOST_CUTS, CUTS_IN_ALL = 8, 32, 32_000
# Up to so many whole numbers get steps, and no ramp. More suits codes, and costs conditions.
MOST_CODES = 3
# Parents extended, and candidates scored exactly. More find rarer rules, more slowly.
BEAM_WIDTH, SINGLES_LISTED, OTHERS_LISTED = 4, 14, 12
# Rules taken from one shortlist. More save scans, but are chosen on staler gradients.
MOST_RULES_A_STEP = 8
# Of the best one's merit, what the others from a shortlist must reach. Lower is faster, and
# greedier.
SHARE_OF_FIRST_MERIT = 0.4
# Candidates are scored under a heavier ridge than weights get. More favours rules of many rows.
LEAST_SCAN_RIDGE, SCAN_RIDGE_FACTOR = 2.0, 2.0

# Plainness against fit, in chi-square.
# Each term after the first divides a rule's evidence by this much more,
LENGTH_CHARGE, LENGTH_CHARGE_UNDER_A_CEILING = 0.4, 0.7
# and then costs this. More gives shorter rules, and misses weak interactions.
CHARGE_PER_TERM = 5.0
# For covering most rows: "is" reads better than "is not".
CHARGE_FOR_MOST_ROWS = 3.0
# A ramp's bonus, and what a cut must beat it by. More gives smoother curves, and blurs true jumps.
GRADED_BONUS, MARGIN_FOR_A_STEP = 5.0, 6.0
# Where evidence is thin, wide ramps are preferred. More is steadier, and misses thresholds.
BONUS_PER_KNOT, MOST_SCORE_REWARDED = 0.08, 12.0
# What a rounder cut may give up.
CUT_NOISE = 3.0
# What a second rule on the same columns needs, as does one with less than this share of news.
EVIDENCE_FOR_A_REPEAT, LEAST_NEW_VARIANCE = 4.0, 0.08
# Of the newest condition's worth, what an old one must keep; and the most that saving one may cost.
SHARE_WORTH_KEEPING, MOST_PAID_FOR_BREVITY = 0.5, 10.0

# The weights.
# The ridge's start and range, and how far it distrusts large weights, for which rules were picked.
FIRST_RIDGE, LEAST_RIDGE, MOST_RIDGE, RIDGE_CAUTION = 2.0, 0.05, 20.0, 3.0
# Shares of the ridge. A ramp needs a larger weight than a cut, and a long rule owes more to luck.
GRADED_PENALTY, PENALTY_PER_TERM = 0.4, 1.5
# A special code's share. More draws its line towards the end of the curve at which it stands.
SPECIAL_PENALTY = 0.1
# Shares of the search's ridge, of which the folds pick one for the chosen rules. The first is the
# default.
RELAXATIONS = (0.2, 0.6, 0.06)

# The size, in log-likelihood.
# Conditions tried past the best size. More can find a later minimum, and takes longer.
PATIENCE, PATIENCE_PER_CONDITION = 10, 0.3
# For any rules at all. Noise passes about one time in forty, by the folds alone or by either way.
GAIN_ALONE, GAIN_BESIDE_A_TEST, LEVEL_FOR_ANY_RULES = 4.0, 5.5, 0.01
# For each condition. More gives shorter models, and leaves out weak effects.
SIZE_CHARGE, CHARGE_PER_LOSS, CHARGE_PER_GAIN = 0.02, 5e-5, 0.04
# How far to lean to larger sizes along a flat curve. They rank better, and hold more chance rules.
SIZE_NOISE, SHARE_OF_LIKELY_SIZES, NEAR_THE_END, GROWTH = 2.5, 0.85, 0.7, 1.4

# Evidence.
# No column stays with a larger p-value, and one whose rule has a smaller one is not tested.
LARGEST_P_VALUE, PLAINLY_NEEDED = 0.5, 1e-4
# The chi-square for a change of direction, which grows with the cuts tried and with the table.
# More gives fewer turns, and misses shallow true ones.
TURN_EVIDENCE, TURN_PER_LOG_CUT, TURN_PER_ROOT_LOSS = 2.0, 3.0, 0.3
# What a column's p-value on its own is multiplied by, to stand for one given the other rules.
# Less keeps more of a set of correlated columns, which ranks cases better.
CHARGE_FOR_TESTING_ALONE = 10.0
# The chi-square for a column's only rule. Then for a further rule and for a further term: where a
# reference has filtered them, and where each was the pick of tens or thousands.
RULE_EVIDENCE, EVIDENCE_IF_FILTERED, EVIDENCE_IF_PICKED = 0.5, (3.0, 8.0), (7.0, 14.0)

# The reference model.
# What a row counts for once its outcome is the reference's. More follows it into finer detail.
REFERENCE_WEIGHT = 2.0
# Prior variances, at first, of a standardised trend, a bend and a level; and the steps from there.
FIRST_VARIANCES, REFERENCE_STEPS = (0.15, 0.1, 0.3), 6
# The held-out loss that is taken for noise in mixing. More keeps the mix nearer to even.
MIXING_NOISE = 2.0
# The chi-square for each condition by which the first search must fit better, to stand as it is.
# Less keeps more sharp rules, and more lucky ones.
MARGIN_FOR_THE_DRAFT = 6.0
# The chi-square for each further term by which one of its joint rules must improve the second.
EVIDENCE_TO_PUT_BACK = 8.0

# The shape of outcomes other than classes.
# The pilot's size, and the chi-square for each condition. More rules find a smaller dispersion,
# partly by luck.
PILOT_CONDITIONS, PILOT_EVIDENCE, PILOT_TOLERANCE = 30, 6.0, 0.02
# The degrees of freedom that a condition uses, for having been picked. More widens intervals.
DEGREES_PER_CONDITION = 2.5
