"""The wording of each notice, by its code.

`{rows:#row}` counts a noun, and `{examples:3}` quotes the first three of a list. Whatever comes
from a cell must be among `examples` or `levels`, which a report may withhold.
"""

WORDING = {
    "credit": "{text}",
    "repeated_headers": "Left out {rows:#repeated header}.",
    "blank_rows": "Left out {rows:#blank row}.",
    "codes_kept": "Kept codes such as {examples} as text in {columns:8}. --numbers changes this.",
    "many_levels": "Column {columns} has {levels_seen:#level}. Only the {most} commonest get "
    "weights of their own.",
    "singular": "A covariance matrix was singular, and is shrunk by {amount:.2g}.",
    "no_finite_bound": "There are too few rows for a finite bound, so the training error chose.",
    "not_separated": "After {passes:#pass/passes} the classes are not separated. For classes that "
    "overlap, use rule='probability'.",
    "plot_cut_short": "The plot has the first {most} columns. Pick others with --column.",
    "formats_from_sample": "The columns are read as {rows:#row} from along the table suggest.",
    "first_rows_only": "The first {most} of {rows:#row}: see --row and --all.",
    "rounding_not_measured": "Add --data TABLE to count cases and measure what rounding costs.",
    "event_chosen": "The event is {examples}{why}. --event chooses the other.",
    "set_aside": "Set aside {columns}: {reason}. --keep uses it all the same.",
    "will_set_aside": "Learning will set aside {columns}: {reason}. --keep uses it all the same.",
    "no_date": "Left out {rows:#row} with no value in {columns}, by which the rows are split.",
    "no_outcomes": "No row has a value of {columns}, so only drift was measured.",
    "horizon_not_reached": "Nobody was followed to the horizon, {horizon:g}, so the risk there "
    "cannot be judged. Choose an earlier --horizon.",
    "training_rows": "These look like the rows that the model was fitted to, on which every figure "
    "flatters it.",
    "outcome_chosen": "Took {columns} for a number. --outcome count, ordered or classes says "
    "otherwise.",
    "classes_chosen": "Took the values of {columns} for {classes} unordered classes. For a count "
    "or a scale, give --outcome count or ordered.",
    "no_predictions": "There are no out-of-fold predictions to write: no fold was finished, or the "
    "rows are counts, or over ten million.",
    "no_group": "Left out {rows:#row} with no group.",
    "renamed": "Renamed the input column {columns} to {name!r}.",
    "from_method": "{method}: {note}",
    "comparison_interrupted": "Interrupted. The methods that had finished are kept.",
    "folds_interrupted": "Interrupted: the size is chosen from {folds:#fold}.",
    "search_stopped": "The search {cause}. These are the best rules so far.",
    "leak": "Alone, {columns} predicts the target almost perfectly. If it is a copy of the outcome "
    "or is known only afterwards (a leak), leave it out.",
    "like_follow_up": "The rules lean on {columns}, which looks like the time of follow-up. That "
    "is known only afterwards, and flatters every figure. If so, give it to --time (RuleSurvival "
    "in Python).",
    "all_events": "Took y for times at which every case had its event. Give a table of `time` and "
    "`event` if some had none.",
    "sorted_levels": "Took the levels to rise in sorted order: {examples:8}. An ordered "
    "categorical sets another.",
    "never_predicted": "Never predicted, as the rules never make it the likeliest: {examples}.",
    "missingness_predicts": "Whether {columns} is missing predicts the outcome. Check that values "
    "go missing in the same way where the rules will be used.",
    "too_few_events": "There are too few events for a model worth having: {events:#case}{which}. "
    "With under {least}, which factors are found is largely chance.",
    "like_special": "In {columns}, {examples} may be no point on the scale. If so, --special "
    "(special= in Python) gives such a code a line of its own.",
    "special_absent": "No row holds the special code in {rules}, so it gets no line.",
    "rare_classes": "{classes:#class is/classes are} too rare to learn well, with fewer than {most}"
    " rows: {examples}.",
    "accuracy_leaves_out": "Measuring leaves out {rows:#row} of blank or unknown outcome.",
    "no_score": "Gave column {columns} no score: {reason}. keep_identifiers=True scores it.",
    "columns_shortlisted": "{method} used the {most:,} of {total:,} columns that have the most "
    "information alone. The others score zero.",
    "tests_cut_short": "Found all irreducible tests of up to {size:#column}: {total:,}. Larger ones"
    " are not listed.",
    "inseparable": "Set aside {pairs:#pair} of rows of different classes that no column tells "
    "apart.",
    "tests_of_sample": "The irreducible tests are those of a sample of {most:,} of the {total:,} "
    "distinct rows, and may not separate the others.",
    "count_cut_short": "The count stops at the best {most:,} of {total:,} columns.",
    "redundancy_cut_short": "Redundant columns were sought among the best {most:,} only.",
    "pooled_missing": "With so many classes, ReliefF judged gaps by all rows, not by their class.",
    "sampled": "{method} used a sample of {most:,} of the {total:,} rows.",
    "drawn_by_weight": "{method} used {most:,} rows, drawn in proportion to their weights.",
    "levels_lowered": "The tests reject too often under the null, so their p-values seem too small."
    " The levels are lowered to make up for it.",
    "missing_values": "Left out {values:#missing value}.",
    "unplanned_size": "The sample size is not the planned one. The tails keep their levels, so the "
    "test is valid, but another split might have had more power.",
    "impossible_effects": "{cause} That part is left out.",
    "new_missing": "Column {columns}: {rows:#row} with no value, where training had none missing.",
    "out_of_range": "Column {columns}: {rows:#row} outside its usual range, {low} to {high}. Check "
    "the values and their unit.",
    "baselines_shortlisted": "To stay quick, the linear model and boosting get the most telling "
    "columns only, up to {most} numbers and levels.",
    "baselines_sampled": "To stay quick, the baselines learn from about {most:,} random rows.",
    "no_intervals": "The weights have no intervals: {reason}.",
    "plots_sampled": "Plots and the likeness of rules rest on a random {rows:#row}.",
    "some_fits_finished": "{reason}: the rules are kept, and {done} of the {fits:#fit} on other "
    "samples were finished.",
    "not_cross_validated": "{reason}: the rules are kept, but they were not cross-validated.",
    "study_interrupted": "Interrupted: the rules are kept, but not all the figures about them.",
    "test_groups_shared": "Left out {rows:#test row}: their group or identifier is in the training "
    "rows too.",
    "test_copies": "Left out {rows:#test row}: they are copies of training rows.",
    "respelt": "Column {columns}: read {examples} as {levels}.",
    "unseen_levels": "Column {columns}: {rows:#row} with a level unseen in training: {examples}.",
    "blank_target": "Left out {rows:#row} with a blank target{other}.",
    "long_follow_up": "Column {columns}: {rows:#row} with over {most} times the longest follow-up "
    "of training. Check the values and their unit.",
    "grouped_by": "Rows that share their {columns} count as one case. --groups names another.",
    "leans_on_date": "The rules lean on {columns}. If that is the date of the event or of the last "
    "contact, it is known only afterwards and flatters every figure, so leave it out.",
    "like_counts": "The weights are taken as sampling weights, so the evidence is these {most:,} "
    "rows. If they are counts of {total:,.0f} cases, say so with --weight-kind frequency or "
    "weight_kind='frequency'.",
    "copies": "{rows:#row repeats/rows repeat} another, more than chance explains. A row and its "
    "copies count as one case, with their joint weight. If each is a case of its own, say so with"
    " --weight-kind frequency or weight_kind='frequency'.",
    "identifier": "Set aside {columns}: it is an identifier.{use} --keep, or another name, lets it "
    "in.",
    "like_identifier": "Column {columns} may not be worth learning from: {reason}.",
    "short_years": "Took two-digit years in {columns:8} to lie from {span}.",
    "day_order": "Read dates {order} in {columns:8}: {examples}.",
    "read_as_missing": "Read {cells:#cell} as missing: {examples} in {columns:8}.",
    "decoded": "Read the text as {encoding}. If letters look wrong, set --encoding.",
    "short_rows": "Found {rows:#row} with fewer cells than the header, and took the last cells to "
    "be blank: {examples}.",
    "comments": "Left out {rows:#row} of comment, starting with '#'.",
    "read_as_text": "Read {columns:8} as text, because beside {what} there is {examples}.",
    "labels_unused": "Kept the numbers of {columns:8}, as most of them have no label.",
    "labels_read": "Read the value labels of {columns:8}.",
    "subheaders": "Skipped {rows:#row} of units or labels under the header: {examples:3}. "
    "--skip-rows sets how many.",
    "repeated_names": "Numbered the columns with duplicate names: {columns}.",
    "labels_shared": "Codes that share a label are one level in {columns:8}.",
    "impossible_dates": "Read {cells:#date} outside the years 1 to 9999 as missing in {columns}.",
    "title_rows": "Skipped {rows:#row} above the header: {examples:2}.",
    "doubtful_header": "Took {examples:3} for names. If there is no header, set --header-row 0.",
    "like_missing_code": "Kept {examples} as a number in {columns:8}. If it means missing, use "
    "--missing.",
    "doubtful_mark": "Took {mark!r} for the decimal mark in {columns:8}, where {examples} could be "
    "read two ways. --decimal changes this.",
    "mixed_marks": "Read both points and commas as decimal marks in {columns:8}.",
    "formatted_numbers": "Read formatted numbers in {columns:8}, such as {examples}.",
    "decimal_commas": "Read decimal commas in {columns:8}.",
    "footer": "Left out {rows:#row} of totals or notes under the table: {examples:3}. --skip-footer"
    " (skip_footer= in Python) sets how many.",
    "unnamed_columns": "Named the columns without a header: {columns}.",
    "separator": "Read cells separated by {name}.",
    "alike_levels": "Kept {examples} as different levels in {columns:8}.",
    "ordered_levels": "Ordered the levels of {columns:8} from low to high: {examples}.",
    "tidied": "Tidied the case or spacing of {cells:#cell}: {examples} in {columns:8}.",
    "merged_cells": "Gave the value of each merged cell to every row that it spans.",
    "sheet": "Read the sheet {levels}, not {examples}. --sheet (sheet= in Python) chooses another.",
    "formulas_printed": "Some text starts like a formula. For a spreadsheet, write a file with "
    "--output.",
    "formulas_guarded": "Put an apostrophe before text that a spreadsheet would run as a formula.",
    "narrowed": "Rules of length {length} were sought among the top {most:#column} only. Set "
    "max_length to search them all.",
    "points_sampled": "The clusters were found in {most:,} of the {total:,} points.",
}
