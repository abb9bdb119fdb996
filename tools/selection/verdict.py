"""The one rule that turns diagnostics into a verdict."""

from collections.abc import Sequence

from lawsmith.tools.selection import messages
from lawsmith.tools.selection.diagnostics import Diagnostics
from lawsmith.tools.statistics import thresholds
from lawsmith.tools.statistics.assessment import Verdict
from lawsmith.tools.statistics.residual_tests import BiasedRange

VERDICTS_BEST_FIRST = ("exact", "supported", "approximate", "none")


def assign_verdict(diagnostics: Diagnostics) -> tuple[Verdict, str]:
    """Return the verdict that `diagnostics` support, and its reason. The first rule that applies decides."""
    if diagnostics.workflow == "fixed_form":
        return "fitted", "The form was given, and is not judged."
    limits, reasons = thresholds.BY_WORKFLOW[diagnostics.workflow], messages.REASONS[diagnostics.workflow]
    gain, explained_fraction, may_be_drift = diagnostics.null_comparison
    if not (gain > 0 and explained_fraction > limits.min_explained_fraction):
        return "none", reasons.none
    if diagnostics.is_predictor:
        return "approximate", "No short law stands out, so this equation was selected for its predictive accuracy."
    if diagnostics.is_exact:
        if limits.allows_outliers_in_exact or not diagnostics.outliers:
            return "exact", reasons.exact
        outliers = messages.format_count(len(diagnostics.outlier_rows), "outlier")
        return "supported", f"But for {outliers}, it matches to the precision of the numbers."
    if may_be_drift:
        return "approximate", "It fits, but a random drift with no law describes the series as well."
    if isinstance(diagnostics.lack_of_fit, BiasedRange):
        return "approximate", f"{reasons.lack_of_fit}: {messages.format_biased_range(diagnostics.lack_of_fit)}."
    if diagnostics.autocorrelation:
        return "approximate", "Successive errors are correlated: the noise drifts in time, or a term is missing."
    if diagnostics.lack_of_fit:
        return "approximate", f"{reasons.lack_of_fit}."
    if failed_check := next((check for check in diagnostics.checks if not check.passed), None):
        return "approximate", messages.format_failed_check(failed_check)
    if diagnostics.exceeds_sigma:
        ratio = f"{diagnostics.sigma_ratio:.1f}"
        return "approximate", f"Its errors are {ratio} times the given uncertainties, unless those are too small."
    if diagnostics.disagreement:
        return "approximate", messages.format_disagreement(diagnostics.disagreement)
    if diagnostics.is_noise_negligible:
        return "supported", reasons.negligible_noise
    validation = messages.format_passed_check(diagnostics.checks[0]) if diagnostics.checks else ""
    return "supported", f"{reasons.supported}{validation}."


def combine_verdicts(verdicts: Sequence[str]) -> str:
    """Return the worst of several targets' `verdicts`, but `none` only if no target has a law."""
    worst = max(verdicts, key=VERDICTS_BEST_FIRST.index)
    return "approximate" if worst == "none" and len(set(verdicts)) > 1 else worst
