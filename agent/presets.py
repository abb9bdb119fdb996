"""The presets, which run the loop as it was published: their option values and their deviations from the papers."""

from dataclasses import dataclass
from typing import Any, Literal

PresetName = Literal["paper", "llm-sr"]

PUBLISHED_SAMPLE_COUNT = 1000
SAMPLES_PER_PROMPT = 4
MEAN_TOKENS_PER_CALL = 5000  # sets the token budget from the call budget

_COMMON_DEVIATIONS = (
    "A reply is parsed and never executed, so one with loops or branches is refused.",
    "The prompt follows the published layout in our own words.",
    "Equations are fitted on at most 2,048 rows, without those that are held out for the verdict.",
    "The answer is chosen from the successive best equations, which are refitted and assessed as in any run.",
)


@dataclass(frozen=True)
class Preset:
    defaults: dict[str, Any]  # of the options that the user has not set
    overrides: dict[str, Any]  # applied whatever the user has set
    exemplar_count: int  # in each prompt
    deviations: tuple[str, ...]  # from the publication, which the result's notes list


def _build_defaults(max_calls: int, solver: str) -> dict[str, Any]:
    return {
        "time": None,
        "rounds": PUBLISHED_SAMPLE_COUNT // SAMPLES_PER_PROMPT,
        "solver": solver,
        "max_calls": max_calls,
        "max_tokens": max_calls * MEAN_TOKENS_PER_CALL,
    }


PRESETS: dict[str, Preset] = {
    "paper": Preset(
        defaults=_build_defaults(2 * PUBLISHED_SAMPLE_COUNT, "e2e"),  # each sample may need a call to name a structure
        overrides={},
        exemplar_count=4,
        deviations=(
            *_COMMON_DEVIATIONS,
            "E2E is our own smaller network, and our fitter refines its guesses.",
            "A structure's snippets are the new parts of the tree. The model names and describes it.",
        ),
    ),
    "llm-sr": Preset(
        defaults=_build_defaults(PUBLISHED_SAMPLE_COUNT, "search"),  # the solver is never called
        overrides={"initialiser": False, "analysis": False, "structures": False},
        exemplar_count=2,
        deviations=(*_COMMON_DEVIATIONS, "Weak islands are never reset."),
    ),
}
