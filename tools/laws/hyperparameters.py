"""Tuned values of the prior over named laws, and of their screening."""

# Prior weights, before anything is known of the columns. Each tier has several times the laws of the one above.
USAGE_WEIGHTS = {"universal": 2.5, "common": 1.0, "standard": 0.2, "specialist": 0.03}
GENERIC_SHARE = 0.3  # of the prior, for lines, power laws and the like
MIN_GENERIC_SHARE = 0.08  # however well the headers match other laws
UNUSED_INPUT_FACTOR = 0.2  # for each input that the law leaves out
RATE_LAW_FACTOR = 0.05  # a rate law in a plain run, or another law for a rate of change

# Likelihood ratios: how much likelier a column's header or unit is if it holds the law's variable. None is 0.
KEYWORD_FACTOR = 8.0  # the header has one of the variable's own keywords
QUANTITY_FACTOR = 3.0  # the header names the variable's quantity
OTHER_QUANTITY_FACTOR = 0.3  # the header names only other quantities
MISSING_NAME_FACTOR = 0.3  # the header does not name a quantity that headers usually do
SYMBOL_FACTOR = 2.0  # the header is the variable's usual symbol
UNIT_FACTOR = 2.0  # the unit has the quantity's dimension
OTHER_UNIT_FACTOR = 0.2
LAW_NAME_FACTOR = 300.0  # the description names the law
TOPIC_FACTOR = 4.0  # for the description's words, once for the law's field or name and once for its keywords
MIN_EXPECTED_PRIOR = 0.2  # a form with this share of the specific laws' prior is the usual law for the columns
MIN_EXPECTED_FACTOR = 20.0  # provided that the headers and the description favour it by this much

# Prior probabilities of modifications, relative to the law itself.
BASELINE_FACTOR = 0.06
SLOPED_BASELINE_FACTOR = 0.02
SCALE_FACTOR = 0.3  # for a law that has no amplitude of its own
INPUT_OFFSET_FACTOR = 0.02
FURTHER_PEAK_FACTOR = 0.25
UNKNOWN_TERM_FACTOR = 0.2  # the term itself costs what the grammar charges
MAX_PEAK_COUNT = 3
MIN_PEAK_POINTS = 3  # as many as it has parameters, within this many widths of its centre:
PEAK_REACH_WIDTHS = 4.0

# Screening is held to about 0.3 s.
SCREENING_ROWS = 128
MAX_INPUT_COUNT = 4  # columns that are assigned to a law's variables
MAX_SCREENED_FORMS = 450  # a form under one assignment; all laws of one input fit within this
MAX_MULTIVARIATE_FORMS = 160  # the same if the search uses several inputs, which fewer laws do
MIN_NOISE_FLOOR_ROWS = 20  # with fewer, almost any residual looks like noise
NOISE_FLOOR_MARGIN = 5.0  # how much better a law may fit than an equation that leaves only noise
SCREENING_MARGIN = 8.0  # a form is not fitted if even that would leave it this far behind the best law
MAX_REFINED_FORMS = 24
MAX_MATCHES = 16
SCORE_MARGIN = 22.0  # a form whose approximate description length is this much over the best is dropped
SEED_COUNT = 4  # matches that join the population, and lend it their parts

# A law that the user names.
NAMED_FIT_ROWS = 2048
MAX_NAMED_FIT_INPUTS = 12

# A law plus one unknown term.
MIN_UNEXPLAINED_DEVIANCE = 6.0  # of the best law over the search's best equation; with less, no term is missing
EXTENDED_FORM_COUNT = 40
UNKNOWN_TERM_COUNT = 8
SIMPLE_TERM_FORM_COUNT = 6
MAX_UNKNOWN_TERM_COMPLEXITY = 9
EXTENDED_MATCH_COUNT = 6

# When a named law ends the search before its first round.
MAX_SETTLED_ROWS = 100
MAX_SETTLED_COMPLEXITY = 12
SETTLED_DEVIANCE_MARGIN = 5.0  # by which the search's best equation may fit better
