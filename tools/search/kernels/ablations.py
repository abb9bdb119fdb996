"""The components of the search that an ablation can disable. Kernels see them as bits of `disabled_components`."""

from collections.abc import Iterable

# These are the values of the public option `without`.
SEARCH_COMPONENTS = (
    "corrections",
    "factors",
    "inner",
    "scan",
    "borrowing",
    "edits",
    "regroup",
    "sums",
    "views",
)
REMOVED_COMPONENTS = ("kicks", "relax")  # `without` still accepts them, since stored runs may name them


def to_component_mask(components: Iterable[str]) -> int:
    """Return the bit mask of the names in `components`."""
    return sum(1 << SEARCH_COMPONENTS.index(component) for component in set(components) - set(REMOVED_COMPONENTS))


CORRECTIONS = to_component_mask(["corrections"])
FACTOR_CORRECTIONS = to_component_mask(["factors"])
INNER_CORRECTIONS = to_component_mask(["inner"])
FREQUENCY_SCAN = to_component_mask(["scan"])
DONOR_SUBEXPRESSIONS = to_component_mask(["borrowing"])
MUTATIONS = to_component_mask(["edits"])
REGROUPING = to_component_mask(["regroup"])
PAIR_SELECTION = to_component_mask(["sums"])
TARGET_TRANSFORMS = to_component_mask(["views"])
