"""Tuned on the tuning part of `lawsmith eval black-box`. A penalty is a deviance unless its comment says otherwise."""

# When a table counts as having no short law
MIN_INPUTS = 2  # a curve of one input is better served by the posterior over forms
MIN_INPUTS_WITHOUT_LACK_OF_FIT = 3
MIN_INPUTS_AGAINST_NAMED_LAW = 4
MIN_NMSE = 1e-3  # a closer fit is a near miss of a law
MIN_NMSE_WITHOUT_LACK_OF_FIT = 0.1  # more than measurement noise usually leaves

# The estimate of the held-out error
TERM_PENALTY = 2.5  # Akaike's 2, and a little for the choice of the input
NONLINEARITY_PENALTY = 3.5  # per unit of complexity beyond a linear term: the search tried many such forms
TRIGONOMETRIC_COMPLEXITY = 3  # a sinusoid can act as a lookup table for an input with few values
SIZE_PENALTY = 7e-4  # the RMS error, over the standard deviation of the target, that a unit of complexity must remove
NULL_REPLACEMENT_MARGIN = 40.0  # by which it must beat a constant that the posterior chose, as on a spiky target
MIN_GAIN_Z_SCORE = 2.5  # of its rows' mean gain over that constant
REPLACEMENT_MARGIN = 2.0  # by which a predictor must beat the posterior's bounded choice
MAX_LOSS_RATIO = 2.0  # an unbounded equation stays if every bounded one is this much worse: its pole is real
MAX_UNBOUNDED_COMPLEXITY = 40  # a longer one has placed its poles at single rows

# Boundedness
RANGE_MARGIN = 0.1  # the share of its range by which each input is extended
MIN_DISTANCE_TO_ZERO = 0.7  # the extension keeps this share of an input's distance from zero
MAX_EXCURSION = 2.0  # beyond the target's range, in units of that range
MAX_TERM_EXCURSION = 1.0  # the same for one term, against its own range
MAX_EXPONENT = 6  # a larger one fits a few extreme rows

# Stepwise sums
MIN_ROWS_FOR_NONLINEAR_TERMS = 100  # on fewer, the best of so many terms or equations fits noise
MIN_ROWS_PER_TERM = 5
MAX_TERMS = 14
MAX_INPUTS = 60
MAX_PRODUCT_INPUTS = 10
LINKED_SUM_COUNT = 4  # the best sums, which are also tried inside a link function
MIN_NEW_VARIANCE = 1e-3  # the share of a term that the others must leave unexplained
