"""The tuned values of model selection and diagnostics.

Unless a comment says otherwise, penalties, costs and gains are in units of deviance: twice the negative log likelihood.
"""

from typing import Literal, NamedTuple, TypeAlias

Workflow: TypeAlias = Literal["single", "grouped", "dynamics", "fixed_form"]

# Noise models
# A mixed model has one more parameter, constant noise wins a tie, and integers are usually counts.
NOISE_MODEL_COSTS = {"mixed": 4.0, "proportional": 0.01, "poisson": -2.0}
MAX_PROPORTIONAL_CROSSOVER = 1e-3  # of a typical target: an additive part this small counts as proportional noise
INITIAL_CROSSOVER_QUANTILE = 0.03  # errors are relative above this quantile, so the smallest targets cannot dominate
SIGNED_TARGET_CROSSOVER = 0.3  # of a typical target: relative errors are unbounded where the target crosses zero
MIN_COUNT_SCALE_FRACTION = 0.2  # of the mean scale: a wrong form that predicts 0 must not get unbounded weight
MIN_ROWS_PER_GROUP_NOISE = 8  # fewer rows cannot estimate a separate noise scale for a group
MIN_HETEROSCEDASTICITY_GAIN = 10.0  # before `fit` reports that constant weights are wrong
HEAVY_TAIL_RATIO = 100  # largest over median error: such a residual shows a missing pole, not noise
MAX_ROUNDING_MEAN_SQUARE = 1.3 / 12  # in squared steps: slightly above the variance of a uniform rounding error

# Outliers
MAX_OUTLIER_FRACTION = 0.2  # more distant rows than this are a lack of fit
OUTLIER_CANDIDATE_Z_SCORE = 3.5  # rows beyond it are excluded from trial fits, so that they cannot mask themselves
OUTLIER_PENALTY = 10.0  # per outlier, in addition to the cost of encoding its index and value
OUTLIER_GAP_RATIO = 2.0  # between successive sorted errors, at which outliers are separated from the other rows
OUTLIER_CLUSTER_SIGNIFICANCE = 0.07  # distant rows that are adjacent show a missing term, not outliers
MIN_OUTLIER_RELATIVE_ERROR = 1e-6  # of the value: smaller errors are numerical
MIN_OUTLIER_STD_FRACTION = 0.01  # of the target's standard deviation, for residuals about a flexible curve
OVERFITTED_ROW_COUNT = 10  # with this many rows a flexible curve halves the median error, and z-scores are corrected

# Robust fit
SMALL_SAMPLE_ROW_COUNT = 100  # below it the best noise model depends on the equation and on the initial weights
SHORTER_CANDIDATE_COUNT = 2  # also fitted robustly, since the best candidate may have grown a term for an outlier
SMALL_SAMPLE_CANDIDATE_COUNT = 6  # the best candidates, all fitted robustly on a small sample

# Evidence
PRIOR_WIDTH_FACTOR = 0.75  # the prior standard deviation of a constant, in units of its own magnitude
UNKNOWN_SCALE_COST = 2.0  # of the noise scale's own range
OVERDISPERSION_COST = 3.0  # for errors that do not have the size that sigma, or a count's model, gives them
NON_IDENTIFIABLE_COST = 4.0  # for each direction of the constants that the data does not narrow
MIN_CROSSOVER_WITH_ZEROS = 0.1  # of a typical target: bounds the weight of rows that are exactly 0
MIN_SERIES_ROW_COUNT = 12  # fewer rows cannot tell a drift from a trend
TIME_AUTOCORRELATION_COST = 6.0  # along an input that is named as a time
OTHER_AUTOCORRELATION_COST = 14.0  # along another evenly spaced input
EXACT_SPARE_FRACTION = 0.5  # an exact law needs this many more distinct observations than constants, per constant
MIN_SPARE_WITH_TIES = 4  # and this many more, if most rows share one value, which a spike can skip
LACK_OF_FIT_COST = 6.0  # for a form that fails the residual tests, which the likelihood does not see

# The prior of a single equation
NULL_PRIOR_COST = 2.5  # of the constant; it trades laws for pure noise against weak laws that get `none`
LOG_NORMAL_COST = 1.5  # of that noise model, which only decides whether there is a law
PROPOSAL_NULL_COST = 6.0  # knowing which law to expect is no evidence that there is one
MAX_DRIFT_LAW_LOSS = 0.3  # a law that explains more is reported even if a random walk is more probable
MIN_EXPLAINED_ROWS = 7.0  # a law explains this many rows' worth of variance, or else it only models the noise
GRAMMAR_PSEUDO_COUNT = 2.0  # added to each choice; the best in `lawsmith eval grammar`
RARE_EXPONENT_COST = 6.0  # for a fixed exponent such as 29/4, which is a fitted constant in disguise
# These two, the prior's width and the temperature maximize the probability of the true form on noisy textbook laws.
GRAMMAR_WEIGHT = 0.4
SEARCH_PRIOR_WEIGHT = 0.45
DERIVED_COST_PER_COMPLEXITY = 5.5  # approximates the search's prior, for an equation that the search did not score
SOURCE_COSTS = {"hint": -14.0, "llm": -4.0, "named_law": -7.0}  # the user knows the system; a hint starts far ahead
NAMED_LAW_PRIOR_EXPONENT = 1.7  # on measured tables the catalogue's weights understate how far a common law leads
EXACT_CONSTANT_COST = 50.0  # for each constant that an exact proposal has beyond those that are needed
REFUTATION_MARGIN = 6.0  # by which another form must fit better, after paying for its constants
REFUTATION_PRIOR_WEIGHT = 0.4  # of that form's prior cost, since it is the best of many
MAX_PLAUSIBLE_EXPONENT = 6  # a steeper power imitates an exponential
NEAR_POLE_FRACTION = 0.03  # of a divisor's range, by which it stays away from 0
BEHAVIOR_COSTS = {"pole": 12.0, "near_pole": 3.0, "steep_power": 8.0, "partial_wave": 9.0, "fast_wave": 8.0}

# The posterior
SETTLED_PROBABILITY = 0.9  # at or above it, a form is reported as settled
POSTERIOR_TEMPERATURE = 1.5  # the forms that a search returns are a biased sample, so differences count for less
# The odds of the forms that the search did not find are logistic. Its weights maximize the likelihood of whether the
# selected form was true, on the tuning tables of `lawsmith eval calibration` and `measured-laws`.
MIN_UNSEEN_ODDS = 0.01
MAX_UNSEEN_ODDS = 2.0
UNSEEN_INTERCEPT = 3.6
UNSEEN_PRECISION_WEIGHT = -0.73  # per unit of a constant's mean cost: few forms can match constants of many digits
UNSEEN_MISFIT_WEIGHT = 0.28  # per unit of AIC by which a longer form fits better, which suggests a missing term
MAX_UNSEEN_MISFIT = 12.0
LACK_OF_FIT_ODDS = 1.0  # the further odds of an unseen form, if the selected one fails the residual tests
SAME_CURVE_Z_SCORE = 0.05  # two fits that agree within it, also beyond the data, are spellings of one form
NEIGHBORING_EXPONENT_RATIO = 1.3
UNSEEN_ERROR_FACTOR = 2.0  # an unseen form has this multiple of the selected curve's standard error,
UNSEEN_EXTRAPOLATION_FACTOR = 16.0  # and this much more at one range beyond the data

# The prior of ODE models
RATE_TERM_WEIGHT = 0.65  # of a term's cost as an equation by itself: rates are sums of more terms than other laws are
REPEATED_TERM_DISCOUNT = 0.5  # of the cost of a term that another equation has too, as flows and reactions do
INITIAL_RATE_COST_PER_COMPLEXITY = 2.0  # for the first system, which is selected on smoothed rates
EFFECTIVE_RATE_ROW_COUNT = 30  # smoothed rates are correlated, and count as this many independent rows

# Snapping and tying constants
UNIT_SNAP_TOLERANCE = 0.03  # relative distance from 1 (or from a half-integer exponent) within which a snap is tried
MAX_UNIT_SNAP_DEVIANCE = 7.0  # rejects a true 1 once in 100 times
SNAP_STANDARD_ERRORS = 2.0  # within which a constant snaps to 0, a fraction or a multiple of pi
SNAP_SIGNIFICANCE = 0.05  # the largest probability that an interval holds so simple a number by chance
PI_SNAP_PENALTY = 2.0  # the factor by which a multiple of pi is less simple than a fraction
TYING_ESTIMATE_MARGIN = 3.0  # a linear estimate of the deviance increase may exceed its limit by this factor
TIED_RATIO_PENALTY = 3.0  # a shared constant is more probable than a shared ratio of two constants

# Residual tests
LACK_OF_FIT_SIGNIFICANCE = 0.002  # for all binned F-tests together
NEIGHBOR_CORRELATION_Z_SCORE = 3.0  # of the rank correlation between the residuals of neighboring rows
AUTOCORRELATION_Z_SCORE = 3.5  # of the lag-1 autocorrelation of a trajectory's residuals
SIGMA_SIGNIFICANCE = 0.002  # of the chi-square test against given uncertainties
MAX_SIGMA_RATIO = 1.2  # given uncertainties are seldom more accurate than this, however many rows there are

# Cross-validation
MIN_HOLDOUT_POINT_COUNT = 20  # with fewer distinct points the search needs them all, and leave-one-out is used
HOLDOUT_DIVISOR = 8  # one point in this many is held out
MIN_HELD_OUT_POINTS = 4  # fewer cannot test an equation
MAX_DISCRETE_LEVELS = 6  # an input with at most this many values is also validated level by level
VALIDATION_SIGNIFICANCE = 0.005  # of Chow's test
MAX_VALIDATION_RATIO = 1.5  # held-out error over noise: a significant but smaller excess does not fail the test
MAX_LEAVE_ONE_OUT_RATIO = 4.0  # leave-one-out error over noise: beyond it single points decide the constants

# Identifiability: constants that exceed both values are reported as determined only jointly
NON_IDENTIFIABLE_CORRELATION = 0.99
NON_IDENTIFIABLE_RELATIVE_ERROR = 0.3

# Alternatives
MAX_ALTERNATIVES = 5
MAX_EXCESS_LENGTH = 14.0  # odds of 1 to 1,000
MAX_PROPOSAL_EXCESS_LENGTH = 25.0  # a reader wants to know of a known law that is not ruled out
CLOSE_DESCRIPTION_LENGTH = 6.0  # odds of 1 to 20
DISTINCT_Z_SCORE = 1.0  # equations that never differ by more are one alternative
DISTINCT_GROUPED_CHI_SQUARE = 0.1  # between the predictions of two grouped forms that are one law
DISTINCT_RATE_TOLERANCE = 1e-3  # the relative difference between two rate equations that are one law
DECISIVE_Z_SCORE = 4.0  # a measurement at which two equations differ by this much separates them
DISAGREEMENT_Z_SCORE = 3.0  # by which a probable equation must differ inside the range of the data
DISAGREEMENT_PROBABILITY = 0.2  # the total probability of such equations at which the verdict is `approximate`
NEGLIGIBLE_ODDS = 1e-3  # less probable equations are not evaluated
EXTRAPOLATION_FRACTION = 0.5  # of an input's range, on each side, in which a measurement may be suggested
EQUIVALENT_LOSS_RATIO = 0.9999  # the losses of two equivalent forms are this close
MAX_WEIGHTED_FRONT_LOSS = 0.5  # the errors of a worse equation are not the noise, so it is fitted unweighted

# Groups
TYING_SAVING_FRACTION = 0.5  # of the constants' cost; it only decides which forms are worth tying
PER_GROUP_PRIOR_COST = 2.0  # for each constant that differs by group
PER_GROUP_SIGNIFICANCE = 1e-3  # the rate at which a shared constant is wrongly taken to differ by group

# ODEs
MIN_TRAJECTORY_NOISE_FRACTION = 3e-4  # of a state's deviation: below it, a simulation's errors look like terms
MIN_INDEPENDENT_DEFECTS = 10  # added to their sign changes, which count the independent defects of a wrong equation
MAX_PROCESS_NOISE_GAIN = 10.0  # an equation that gains more from process noise does not explain its trajectory
EXACT_TRAJECTORY_NMSE = 1e-12  # the precision of the integration
MIN_SEGMENT_ROW_COUNT = 10  # on average: an integration that restarts more often does not follow the data

# Feature screening and data profiles
MAX_UNSCREENED_INPUTS = 9  # with so few inputs, the search loses little by trying all
SCREENING_LOG_ODDS = 1.0  # beyond what the best of many tests reaches by chance
RESCREENING_LOG_ODDS = 4.0  # higher, since every new best equation is tested and false positives accumulate
PROXY_RANK_CORRELATION = 0.9  # at which one input could be mistaken for another, so that both are kept
MIN_SINUSOID_LOG_LIKELIHOOD = 5.0  # beyond the log of the number of frequencies that were scanned
MIN_PROFILE_ROW_COUNT = 16  # fewer rows show patterns by chance
MIN_TREND_CHI_SQUARE = 20.0  # rows times the explained fraction: noise exceeds it less than once in 1,000 times
MIN_TURNING_FRACTION = 0.2  # of a curve's height, by which it must reverse to count as a peak or a dip
MIN_PERIODIC_FRACTION = 0.15  # of the variance that the trends leave: a weaker period would distract an LLM
MIN_POWER_LAW_FRACTION = 0.5  # of the variance of log|y|: the exponents of a worse fit are misleading


class WorkflowThresholds(NamedTuple):
    """The values in which the workflows differ."""

    min_explained_fraction: float  # of the null model's sum of squares
    allows_outliers_in_exact: bool = True
    pareto_loss_ratio: float = 1.0  # a member of the front has less than this multiple of every shorter one's loss


_SINGLE_EQUATION = WorkflowThresholds(
    min_explained_fraction=0.1,
    allows_outliers_in_exact=False,
    pareto_loss_ratio=EQUIVALENT_LOSS_RATIO,
)
BY_WORKFLOW: dict[Workflow, WorkflowThresholds] = {
    "single": _SINGLE_EQUATION,
    "fixed_form": _SINGLE_EQUATION,
    "grouped": WorkflowThresholds(min_explained_fraction=0.1),
    "dynamics": WorkflowThresholds(min_explained_fraction=0.5),
}
