"""The search's tuned constants, each with what it trades off. Kernels are compiled with them."""

# The scan.
# Cuts tried in a column, and in all. More find sharper rules, and cost time and luck.
FEWEST_CUTS, MOST_CUTS, CUTS_IN_ALL = 8, 32, 32_000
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
LENGTH_CHARGE = 0.4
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
