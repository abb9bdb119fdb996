"""The constant fitter's tuned values. `lawsmith eval curve-fitting` and `lawsmith eval fitter` measure a change.

Kernels compile these values in, so editing this file recompiles them.
"""

# Levenberg-Marquardt
INITIAL_DAMPING = 1e-3  # Marquardt's value
DAMPING_DECREASE = 0.1  # after an accepted step
DAMPING_INCREASE = 8.0  # after a rejected step; not the inverse of the decrease, so that the damping cannot cycle
CURVATURE_DECAY = 0.3  # per step. Past curvature damps a constant whose derivative fades, so that it does not diverge

# Stopping rules: (maximum iterations, relative improvement below which a step is stagnant, maximum stagnant steps)
WARM_START_STOPPING = (12, 1e-6, 2)  # the constants are already near their optimum
QUICK_STOPPING = (100, 1e-8, 2)  # a fit that takes longer usually has a constant that drifts to infinity
FULL_STOPPING = (2000, 1e-15, 3)  # to the last digit
UNPROJECTED_STOPPING = (2000, 1e-9, 3)  # only selects a basin; a full fit follows

# Multistart
SAME_MINIMUM_TOLERANCE = 0.02  # relative. On a subsample, closer losses cannot be told apart
MULTISTART_STOPPING = (15, SAME_MINIMUM_TOLERANCE / 4, 2)  # enough to tell which minimum a start leads to
REDRAW_PROBABILITY = 0.4  # for each constant, in a start that perturbs the best fit
INDEPENDENT_START_PERIOD = 4  # with several nonlinear terms, the starts between these perturb the best fit
SCREENED_DRAWS = 12  # for a redrawn term. Together they cost a third of a descent, and locate a missing peak
MIXED_REDRAW_PROBABILITY = 0.2  # of redrawing constants of any term, for minima in which two terms are wrong together
MULTISTART_ROWS = 64  # starts are fitted on this many rows, and only the best on all
THOROUGH_MULTISTART_ROWS = 256
# The budgets grow with n, the number of nonlinear constants that have no start.
STARTS_PER_CONSTANT = 8
STARTS_PER_CONSTANT_WITH_SINUSOID = 20  # a frequency has many narrow minima
THOROUGH_STARTS_PER_SQUARED_CONSTANT = 100
# Multistart ends early once this many starts, plus n (2n if thorough), have reached the best minimum.
AGREEING_STARTS = 2
AGREEING_STARTS_WITH_SINUSOID = 8  # starts agree too readily on the broad minimum near zero frequency
THOROUGH_AGREEING_STARTS = 10
UNEXPLAINED_AGREEMENT_FACTOR = 3  # starts also agree readily on a fit that explains nothing
# Multistart also ends once the best fit explains the target and leaves white noise, which no other minimum improves.
CONFIRMING_STARTS = 3  # that must then fail to improve it
CONFIRMING_STARTS_PER_TERM = 2  # so that each nonlinear term is redrawn
MAX_UNEXPLAINED_SHARE = 0.5  # of the best constant's loss. An undersampled sinusoid looks like noise
MIN_WHITENESS_ROWS = 20  # on fewer, the test has no power
MAX_SERIAL_CORRELATION_Z = 2.0  # noise passes 98% of the time, and a failure only costs more starts
SPIKE_DEVIANCE = 8.0  # above the expected largest squared residual; a missed narrow peak leaves one

# The frequency scan
SCAN_STEP_RADIANS = 1.5  # over the range; a descent converges from about twice that
MAX_SCAN_STEPS = 4096
