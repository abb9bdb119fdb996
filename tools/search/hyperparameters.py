"""The search's tuned values. Unless a comment says otherwise, they were tuned on the suites of `lawsmith eval`, without
`textbook-aside`; measure a change there, at equal `--rounds`.

A deviance is minus twice a log likelihood. A loss is weighted, and is 1 for the best constant. The distribution that
one mutation draws from is part of its definition, and stays in kernels/mutations.py or kernels/function_forms.py.
Kernels compile these values in, so editing this file recompiles them.
"""

# Scheduling. An evaluation budget counts the floating-point values that one island task computes.
RESTART_BUDGET = 1.0e8  # about 20 ms: long enough to amortize a task's overhead, short enough to stop promptly
SUBSAMPLE_BUDGET = 1.1e8
MAIN_BUDGET = 2.5e7  # on noise-free data a subsample tells forms apart, at an eighth of the cost
NOISY_MAIN_BUDGET = 1.6e8  # only noisy data needs all sampled rows
INSTRUCTION_OVERHEAD_ROWS = 40  # the fixed cost of an instruction, in data rows of arithmetic
CANDIDATE_OVERHEAD_INSTRUCTIONS = 150  # the cost of building and compiling a candidate, at 64 rows
INITIAL_RESTART_ISLANDS = 4  # early rounds are short, for easy laws
MAX_RESTART_ISLANDS = 14  # with the main and subsample islands, later rounds have work for 16 cores
ROUNDS_PER_ADDED_RESTART_ISLAND = 4
FIRST_PIPELINED_ROUND = 11  # after it, restart islands lag one round, so that they run during the serial merge
SOLVER_BUDGET_FACTOR = 0.25  # of a round, for a subproblem; it then costs about half a round with its overhead

# The unweighted island finds the short end of the Pareto front, where the residual is bias and not noise.
FIRST_UNWEIGHTED_ROUND = 12  # a search that ends sooner does not pay for it
UNWEIGHTED_ROWS = 192
UNEVEN_WEIGHT_RATIO = 2.0  # the ratio of largest to smallest noise scale at which the weights matter

# Restart islands
SUBSAMPLE_ROWS = 64  # enough to tell noise-free laws apart
NOISY_ROW_FACTORS = (2, 4)  # on noisy data a restart island has one of these multiples of SUBSAMPLE_ROWS
MIN_RESTART_COMPLEXITY = 16  # a low limit keeps an island from spending its budget on a long approximation
SUMS_RESTART_COMPLEXITY = 40  # sums of simple terms are long
RESTART_LIFETIME_UNIT = 3  # rounds, times the Luby sequence
TYPICAL_ROWS_PROBABILITY = 0.3  # of avoiding extreme rows, where one term hides the others
TYPICAL_ROWS_JITTER = 0.7  # in natural-log units, so that such islands get different rows
DOWNWEIGHT_SMALL_TARGETS_PROBABILITY = 0.4  # relative errors are misleading where a target crosses zero

# Adaptation of the weights and the outlier mask
MIN_DESCRIPTION_LENGTH_GAIN = 1.0  # deviance; a smaller decrease is not an improvement
ADAPTATION_CANDIDATES = 8  # the best may have grown a term for an outlier, so these are also fitted robustly
BIASED_WEIGHTS_LOSS = 0.02  # from this loss on, weights computed from the measured target are biased
REWEIGHTING_DEVIANCE = 8.0  # the evidence for a new noise scale that justifies refitting the main island
REWEIGHTING_MEMBERS = 40  # members that are refitted then, in addition to the Pareto front

# Reported improvements and exemplars
MIN_IMPROVEMENT_RATIO = 1.2  # of losses; smaller improvements rarely pass the library's gate
MAX_IMPROVEMENTS_PER_ROUND = 3  # each costs two fits on the main island
EXEMPLAR_POOL_SIZE = 8  # twice the exemplars of a prompt, so that sampling has a choice

# Termination. Stagnation is counted in restart-island tasks since the last improvement.
MAX_STAGNANT_TASKS = 1000  # about 20 s of one core, while the residual has structure
MAX_STAGNANT_TASKS_UNEXPLAINED = 250  # a fast oscillation looks like noise until it is found
UNEXPLAINED_LOSS = 0.5
MAX_STAGNANT_TASKS_NOISY = 8  # plus the next value for each unit of complexity: a long law takes longer to improve
MAX_STAGNANT_TASKS_PER_COMPLEXITY = 7
# On 16 measured tables, no improvement came after round 1 on 11, and none over 7 with a single input.
STAGNATION_SHARE_PER_INPUT = 0.25  # of the limits for noisy data; twice that on a table that is not small
SMALL_TABLE_ROWS = 100
# Noise-free data of few inputs always rewards a long approximation. If a short form is best, noise limits the fit.
NOISE_LIMITED_COMPLEXITY = 16
NOISE_LIMITED_INPUTS = 2
NOISE_LIMITED_FACTOR = 2  # times the limit for noisy data, since the residual has structure too
EXACT_COMPLEXITY_SCALE = 10  # a shorter exact form is sought for (complexity / this)**3 initial rounds
EXACT_LOSS_CLIFF = 1e12  # a law beats the next shorter equation by this ratio, and a truncated series does not
NO_CLIFF_FACTOR = 5  # without that cliff, a shorter form is sought this many times as long

# Local search around a hypothesis. Tuned with `python -m lawsmith.evals.near_miss`.
MAX_THOROUGH_CONSTANTS = 6  # with more, a thorough fit can take seconds
MAX_VARIANTS = 36
ISLANDS_PER_VARIANT = 8  # many short searches beat one long one, which grows an approximation
LOCAL_COMPLEXITY_SLACK = 7  # room for the missing term, but not for a series
RUNG_BUDGET_FACTORS = (0.15, 0.5, 2.0)  # of SUBSAMPLE_BUDGET, for each rung of successive halving
RUNG_REDUCTION_FACTOR = 4
LOCAL_RESULT_COUNT = 8

# The archive
MAX_LAW_COMPLEXITY = 36  # a longer equation is nearly always an approximation
DUPLICATE_LOSS_TOLERANCE = 1e-3  # relative; members this close are taken for equivalent forms
EMIGRANT_LOSS_RATIO = 1.5  # a new member within this ratio of the front's loss emigrates
LONG_EMIGRANT_LOSS_RATIO = 0.5  # above MAX_LAW_COMPLEXITY, it must beat the front by this ratio
IMMIGRANT_LOSS_RATIO = 3  # an immigrant is fitted in full if one step brings it within this ratio of the front
IMMIGRANT_STOPPING = (1, 0.1, 1)

# Parent selection
PARENT_COMPLEXITY_PENALTY = 2.5  # deviance; lower than the prior's, since the path to a law passes through longer forms
PARENT_COMPLEXITY_SLACK = 6  # how far above the best trade-off parents are still selected
PARENT_COMPLEXITY_SKEW = 2.0  # towards short parents, which are cheap and have many descendants
EXACT_PARENT_PROBABILITY = 0.3  # an exact equation may have a shorter form
MEMBER_SELECTION_PENALTY = 3.0  # added to a member's fitness for each selection, to rotate within one complexity
COMPLEXITY_SELECTION_PENALTY = 0.3  # lowers its acceptance probability for each selection, to rotate among complexities
DOMINATED_LOSS_RATIO = 1.5  # a member this much worse than a shorter one is selected half as often

# The work on one parent
OWN_INPUTS_PROBABILITY = 0.2  # of using only the inputs that the parent has, which focuses the basis
UNSCREENED_INPUTS_PROBABILITY = 0.05  # of using inputs that screening excluded, which may be wrong
PAIR_SELECTION_PROBABILITY = 0.03  # low because it is expensive, and some restart islands do nothing else
REGROUPS_PER_PARENT = 16
FORM_PAIR_PROBABILITY = 0.3  # of regrouping with two forms of one operand
MUTATIONS_PER_PARENT = 22
DIMENSIONLESS_OPERAND_PROBABILITY = 0.3  # where units give dimensionless groups, functions usually take one

# Candidate evaluation. Stopping rules are as in fitting/hyperparameters.py.
SCREENING_STOPPING = (14, 0.02, 2)  # most candidates are far from the front, which a rough fit shows
REFINEMENT_STOPPING = (40, 0.003, 2)
REFINEMENT_LOSS_RATIO = 10  # within this ratio of the front's loss, a candidate is refined and simplified
SIMPLIFICATION_COMPLEXITY_SLACK = 8  # simplification can bring a candidate this far back under the limit
EXPONENT_ROUNDING_TOLERANCES = (0.02, 0.06, 0.15, 0.3, 0.5)  # in stages with a refit between, the surest first
INSIGNIFICANT_LOSS_SHARE = 0.02  # at 64 rows; a term that contributes less of the loss is dropped
INSIGNIFICANT_TOLERANCE_RATIO = 1e4  # the same for an exact fit, as a multiple of the loss tolerance

# Basis functions for each parent
FREQUENCY_SCANS = 2
SCANNED_FREQUENCIES = 100  # about one radian over the range apart; the periodogram finds faster sinusoids
ANGLE_FUNCTIONS = 3
SQUARED_DIFFERENCES = 5
COORDINATE_SCALE_RATIO = 3  # inputs whose magnitudes differ more are rarely coordinates of one space
RANDOM_FORMS = 24
DONOR_MEMBERS = 2  # other members whose subexpressions are used
MAX_GROUP_FUNCTIONS = 6
RARE_FUNCTION_PROBABILITY = 0.3  # of the cube root and the sign of an input, which few laws have

# Residual corrections
BEAM_WIDTH = 4
MAX_BEAM_DEPTH = 7  # factors in one product
BEAM_COMPLEXITY_PENALTY = 0.04  # the share of its score that a basis function loses for each unit of complexity
MAX_PENALIZED_COMPLEXITY = 14  # keeps the score of a long snippet positive
CORRECTION_COMPLEXITY_EXPONENT = 0.7  # corrections are ranked by gain / complexity**this
CORRECTION_SCORE_JITTER = 0.3  # so that repeated selections of a parent try different corrections
INNER_SITES = 6  # the expected number of inner sums that are searched, so that a long parent costs no more
FACTOR_SITES = 4  # the same for the terms that may lack a factor
CORRECTIONS_PER_PARENT = 5  # each costs up to eight fits
MAX_INITIAL_FACTOR_CHANGE = 0.3  # a new factor starts this near 1, where its linearization holds

# Pair selection
SIMPLE_RANDOM_FUNCTIONS = 40
NESTED_RANDOM_FUNCTIONS = 70  # more, since there are more of them to draw from
TERM_SUBSETS = 2  # subsets of the parent's terms that share one set of columns, which is costly to build
PAIRS_PER_SUBSET = 20
TERM_RETENTION_PROBABILITIES = (0.45, 0.85)  # one for a parent that is mostly wrong, one for a nearly right one
COLUMN_COMPLEXITY_PENALTY = 0.1  # in the log of the loss

# The prior, as deviances. They were fitted to rank true laws above the similar forms that the search finds for them.
PRIOR_COST_PER_COMPLEXITY = 6.0
PRIOR_COST_PER_CONSTANT = 1.0
PRIOR_COST_OUTER_TERM = -3.0  # sums and squares are more common than their complexity implies
PRIOR_COST_SQUARE = -4.0
PRIOR_COST_RARE_EXPONENT = 3.0
PRIOR_COST_TRIGONOMETRIC = 3.0  # over a short range a sinusoid imitates any smooth curve
PRIOR_COST_BRACKET = 2.0
PRIOR_COST_ABS = 3.0
PRIOR_COST_COMPOSED_FUNCTION = 2.0  # a function that is nested, or raised to a power other than 1 or 2
PRIOR_COST_NONSMOOTH = 5.0  # cbrt, sign, min, max, where: on noisy data a corner must not replace a smooth bend
PRIOR_COST_LARGE_EXPONENT = 8.0
LARGE_EXPONENT = 12  # a larger fitted exponent imitates an exponential, as year**30 does
