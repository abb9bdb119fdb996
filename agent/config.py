"""`RunConfig`: every option of a run, declared and validated once.

Command-line flags, Python keywords, the run manifest and tool schemas are derived from its fields, so a new option is
one new field. Only pydantic is imported, so that a command's `--help` is quick.
"""

import math
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, ValidationError, field_validator, model_validator

from lawsmith.agent.option_parsing import parse_descriptions, parse_model_options, parse_targets, split_at_commas
from lawsmith.agent.presets import PRESETS, PresetName
from lawsmith.tools.errors import InputError
from lawsmith.tools.search.kernels.ablations import REMOVED_COMPONENTS, SEARCH_COMPONENTS

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel

    from lawsmith.agent.proposers import Proposer
    from lawsmith.tools.solvers import Solver
else:  # importing them takes seconds
    BaseChatModel = Proposer = Solver = Any

DEFAULT_TIME_SECONDS = 60.0
DEFAULT_MAX_CALLS = 200
DEFAULT_MAX_TOKENS = 500_000
MAX_HINT_COUNT = 8  # each hint costs several fits in every round

Command = Literal["discover", "fit"]
Section = Literal["problem", "table", "knowledge", "hints", "search", "llm", "llm_usage", "ablation"]


@dataclass(frozen=True)
class Option:
    """How the interfaces present one field of `RunConfig`."""

    section: Section
    help: str
    metavar: str = ""
    flag: str | None = ""  # the command-line name: "" is the field's name, and None means that there is no flag
    commands: tuple[Command, ...] = ("discover",)
    parse: Callable[[Sequence[str]], Any] | None = None  # for a repeated flag whose type does not give its syntax
    is_tool_argument: bool = False  # an LLM, a slash command or the page may set it; otherwise only the host may
    is_resumable: bool = False  # `resume` may change it
    # In the run manifest. A withheld option must be given again on resuming; an omitted one then has its default.
    storage: Literal["stored", "withheld", "omitted"] = "stored"


_BOTH: tuple[Command, ...] = ("discover", "fit")
_problem = partial(Option, "problem", is_tool_argument=True)
_table = partial(Option, "table", commands=_BOTH)
_knowledge = partial(Option, "knowledge", is_tool_argument=True)
_hints = partial(Option, "hints", is_tool_argument=True)
_search = partial(Option, "search")
_llm = partial(Option, "llm", is_resumable=True)
_llm_usage = partial(Option, "llm_usage")
_ablation = partial(Option, "ablation", flag=None)


class RunConfig(BaseModel):
    """The options of `discover` and `fit`. An option that names a column accepts its header or its variable name."""

    model_config = ConfigDict(frozen=True, extra="forbid", protected_namespaces=())

    target: Annotated[
        str | list[str] | None,
        _problem("the column to explain; discover accepts several", "COL", commands=_BOTH, parse=parse_targets),
    ] = None
    equation: Annotated[
        str | list[str] | None,
        _problem(
            "such as 'b1*(1 - exp(-b2*x))'; other names are constants. Or a law's name. Repeat it to compare several",
            "TEXT",
            commands=("fit",),
            parse=list,
        ),
    ] = None

    sheet: Annotated[
        str | None,
        Field(coerce_numbers_to_str=True),
        _table("a workbook's sheet, by its name or by its number from 1", "NAME"),
    ] = None
    header_row: Annotated[
        int | None, Field(ge=0), _table("the number of the row with the headers, 0 for none (default: detected)", "N")
    ] = None
    skip_rows: Annotated[int, Field(ge=0), _table("the number of rows at the top that hold no data", "N")] = 0

    inputs: Annotated[
        list[str] | None, _knowledge("the columns to use; by default, every other numeric one", "COL", commands=_BOTH)
    ] = None
    ignore: Annotated[list[str] | None, _knowledge("columns not to use", "COL", commands=_BOTH)] = None
    group: Annotated[
        str | None,
        _knowledge(
            "a column that labels experiments: they share one form, whose constants may differ", "COL", "", _BOTH
        ),
    ] = None
    share: Annotated[
        list[str] | None, _knowledge("the constants that all groups have in common", "NAME", commands=("fit",))
    ] = None
    ode: Annotated[
        str | None,
        _knowledge(
            "a column of times: equations give rates of change. discover seeks each target's, or every column's; "
            "fit takes a system, as in 'dA/dt = -k*A; dB/dt = k*A; B(0) = 0'",
            "TIME",
            commands=_BOTH,
        ),
    ] = None
    order: Annotated[
        int, Field(ge=1, le=2), _knowledge("with --ode, 2 for each target's second derivative", "N", commands=_BOTH)
    ] = 1
    sigma: Annotated[
        str | None, _knowledge("the column with each target value's known standard deviation", "COL", commands=_BOTH)
    ] = None
    noise: Annotated[
        Literal["auto", "gaussian", "poisson", "binomial"] | None,
        _knowledge(
            "the likelihood: poisson for counts, binomial for 0/1 outcomes or proportions; by default, auto for "
            "discover, and least squares for fit",
            commands=_BOTH,
        ),
    ] = None
    units: Annotated[
        dict[str, str] | None,
        _knowledge("units that the headers do not give, such as m/s; 1 is dimensionless", "COL=UNIT", commands=_BOTH),
    ] = None
    start: Annotated[
        dict[str, FiniteFloat] | None,
        _knowledge("initial values of the template's constants", "NAME=VALUE", commands=_BOTH),
    ] = None
    bounds: Annotated[
        dict[str, list[float | None]] | None,
        _knowledge(
            "lower and upper bounds of the template's constants; either may be open", "NAME=LOW:HIGH", "", _BOTH
        ),
    ] = None
    fixed: Annotated[
        dict[str, FiniteFloat] | None, _knowledge("constants whose values are known", "NAME=VALUE", "fix", ("fit",))
    ] = None
    input_sigma: Annotated[
        dict[str, str | FiniteFloat] | None,
        _knowledge("an input's known standard deviation: a column or a number", "INPUT=COL", commands=_BOTH),
    ] = None
    quantities: Annotated[
        dict[str, str] | None,
        _knowledge(
            "values to report with intervals, from the constants and the curve y: log(2)/k, K[a]/K[b], y(3), "
            "area(y, 0, inf), max(y), argmax(y), solve(y, 0.5)",
            "NAME=EXPRESSION",
            "quantity",
            _BOTH,
        ),
    ] = None
    functions: Annotated[
        dict[str, str] | None,
        _knowledge("functions for use in equations: peak(u,w)=1/(1+(u/w)**2)", "NAME(ARGS)=BODY", "function", _BOTH),
    ] = None
    weights: Annotated[
        str | None, _knowledge("a column that multiplies each row's squared residual", "COL", commands=("fit",))
    ] = None
    dimensionless_constants: Annotated[bool, _knowledge("units must balance with dimensionless fitted constants")] = (
        False
    )
    constants: Annotated[
        dict[str, str | FiniteFloat] | None,
        _knowledge("known constants, each with or without a unit: 9.81 m/s^2", "NAME=VALUE", "constant"),
    ] = None
    derived: Annotated[
        dict[str, str] | None, _knowledge("further inputs, computed from columns", "NAME=EXPRESSION", "derive")
    ] = None
    operators: Annotated[
        list[str] | None,
        _knowledge("the allowed functions, as in sqrt,pow,exp; + - * / are all allowed unless some are listed", "NAME"),
    ] = None
    max_complexity: Annotated[int | None, _knowledge("the maximum complexity of the equation", "N")] = None
    template: Annotated[
        str | None, _knowledge("the law's form, with placeholders for the search to fill: a*exp(-b*t) + f(x)", "TEXT")
    ] = None
    positive: Annotated[bool, _knowledge("the law is never negative")] = False
    increasing: Annotated[list[str] | None, _knowledge("inputs in which the law is non-decreasing", "COL")] = None
    decreasing: Annotated[list[str] | None, _knowledge("inputs in which the law is non-increasing", "COL")] = None
    points: Annotated[
        list[dict[str, FiniteFloat]] | None,
        _knowledge("values of the inputs and the target through which the law passes", "COL=VALUE,...", "point"),
    ] = None

    hints: Annotated[
        list[str],
        Field(max_length=MAX_HINT_COUNT),
        _hints("templates, fragments or names of laws to try, such as S/(K + S)", "TEXT", "hint", parse=list),
    ] = []
    named_laws: Annotated[bool, _hints("try the named laws of science (the default)")] = True
    laws: Annotated[
        list[Path],
        Option("hints", "a file of your own named laws", "FILE", commands=_BOTH, parse=list),
    ] = []
    start_from: Annotated[
        list[str], _hints("fitted equations to start from, such as an earlier result's Pareto front", flag=None)
    ] = []

    time: Annotated[
        float | None,
        Field(gt=0, allow_inf_nan=False),
        _search(
            f"the time limit of the search, in seconds (default: {DEFAULT_TIME_SECONDS:g})", "S", is_tool_argument=True
        ),
    ] = DEFAULT_TIME_SECONDS
    rounds: Annotated[
        int | None,
        Field(ge=0),
        _search("the maximum number of rounds; with the seed, it determines the result", "N", is_tool_argument=True),
    ] = None
    seed: Annotated[
        int,
        Field(ge=0, lt=2**32),
        _search("the random seed (default: 0)", "N", commands=_BOTH, is_tool_argument=True),
    ] = 0
    jobs: Annotated[
        int | None, Field(ge=1), _search("the number of cores to use (default: all)", "N", is_resumable=True)
    ] = None
    # A cluster receives the data, so a stored run must not be able to name one.
    cluster: Annotated[
        str | None,
        _search(
            "a Dask scheduler to search on, such as tcp://host:8786", "ADDRESS", is_resumable=True, storage="omitted"
        ),
    ] = None
    solver: Annotated[
        str | Solver,
        _search(
            "search (the default), e2e, mod-sr, polynomial, model, or a file of weights", "NAME", is_tool_argument=True
        ),
    ] = "search"
    preset: Annotated[
        PresetName | None, _search("run the loop as the paper does (paper), or as its baseline does (llm-sr)", "NAME")
    ] = None
    proposer: Annotated[Proposer | None, _search("replaces the built-in proposer", flag=None)] = None
    library: Annotated[Path | None, _search("a library of structures to start from and add to", "DIR")] = None

    model: Annotated[
        str | BaseChatModel | None, _llm("a chat model; without one, nothing is sent anywhere", "PROVIDER:NAME")
    ] = None
    base_url: Annotated[str | None, _llm("the URL of the model's server", "URL")] = None
    # A stored run from someone else must not choose which environment variable is sent.
    api_key_env: Annotated[
        str | None,
        _llm(
            "the environment variable with the key for --base-url; a provider's own key goes only to that provider",
            "NAME",
            storage="withheld",
        ),
    ] = None
    model_options: Annotated[
        dict[str, Any] | None,
        _llm(
            "temperature, seed, max_tokens, timeout, or a field for the request body",
            "NAME=VALUE",
            "model-option",
            parse=parse_model_options,
        ),
    ] = None

    about: Annotated[str, _llm_usage("tells the model what was measured", "TEXT")] = ""
    descriptions: Annotated[
        dict[str, str],
        _llm_usage("tells the model what a column is, and its unit", "COL=TEXT", "describe", parse=parse_descriptions),
    ] = {}
    share_rows: Annotated[
        int, Field(ge=0), _llm_usage("the number of rows that the model may see (default: none)", "N")
    ] = 0
    max_calls: Annotated[
        int,
        Field(ge=1),
        _llm_usage(f"the maximum number of calls to the model (default: {DEFAULT_MAX_CALLS})", "N", is_resumable=True),
    ] = DEFAULT_MAX_CALLS
    max_tokens: Annotated[
        int,
        Field(ge=1),
        _llm_usage(
            f"the maximum number of tokens over all calls (default: {DEFAULT_MAX_TOKENS})", "N", is_resumable=True
        ),
    ] = DEFAULT_MAX_TOKENS

    initialiser: Annotated[bool, _ablation("start from the solver's equations, and not from a linear model")] = True
    analysis: Annotated[bool, _ablation("solve subproblems to correct equations")] = True
    structures: Annotated[bool, _ablation("store and retrieve structures")] = True
    additive: Annotated[bool, _ablation("restrict corrections to f + h(x)")] = False
    without: Annotated[
        list[Literal[(*SEARCH_COMPONENTS, *REMOVED_COMPONENTS)]],  # type: ignore[valid-type]
        _ablation("components of the search to disable"),
    ] = []

    @classmethod
    def from_options(cls, command: Command, options: Mapping[str, Any]) -> Self:
        """Validate a command's options and apply the defaults of their preset.

        Args:
            command: the function that received the options.
            options: by field name. None selects the default, except for `time`: None is no limit, "auto" the default.

        Raises:
            InputError: with the name and the value of the first invalid option.
        """
        known_names = {field.name for field in iter_options(command)}
        if unknown_names := [name for name in options if name not in known_names]:
            raise InputError(f"There is no option {unknown_names[0]!r}. docs/python.md lists the options of {command}.")
        values = {name: value for name, value in options.items() if not _selects_default(name, value)}
        if preset := PRESETS.get(str(values.get("preset"))):
            values = preset.defaults | values | preset.overrides
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            first_error = error.errors()[0]
            if isinstance(cause := first_error.get("ctx", {}).get("error"), InputError):
                raise cause from None
            raise InputError(
                f"{first_error['loc'][0]} cannot be {first_error['input']!r}. {first_error['msg']}."
            ) from None

    def to_options(self, command: Command, section: Section | None = None) -> dict[str, Any]:
        """Return the options of `command`, in `section` if given, that differ from their defaults."""
        fields = iter_options(command, section)
        return {field.name: value for field in fields if (value := getattr(self, field.name)) != field.default}

    @property
    def table_options(self) -> dict[str, Any]:
        """The keyword arguments of `read_table`."""
        return self.to_options("discover", "table")

    @property
    def bound_pairs(self) -> dict[str, tuple[float | None, float | None]]:
        return {name: (low, high) for name, (low, high) in (self.bounds or {}).items()}

    @property
    def model_name(self) -> str | None:
        return self.model if self.model is None or isinstance(self.model, str) else type(self.model).__name__

    @property
    def disabled_components(self) -> tuple[str, ...]:
        """The search performs the paper's analysis too, so the paper's ablations disable some of its components."""
        analysis_components = () if self.analysis else ("corrections", "sums")
        return (*self.without, *analysis_components, *(("factors", "inner") if self.additive else ()))

    @property
    def worker_count(self) -> int:
        return self.jobs or count_available_cores()

    @field_validator("share")
    @classmethod
    def _split_names(cls, words: list[str] | None) -> list[str] | None:
        return words and [name for word in words for name in split_at_commas(word)]

    @field_validator("bounds")
    @classmethod
    def _normalize_bounds(cls, bounds: dict[str, list[float | None]] | None) -> dict[str, list[float | None]] | None:
        """Replace infinite bounds by None, which JSON can store."""
        for name, pair in (bounds or {}).items():
            if len(pair) != 2:
                raise InputError(f"The bounds of {name} must be LOW:HIGH, either of which may be open, as in 0:")
            pair[:] = [None if pair[0] == -math.inf else pair[0], None if pair[1] == math.inf else pair[1]]
            if not all(bound is None or math.isfinite(bound) for bound in pair):
                raise InputError(f"The bounds of {name} must be finite numbers or open, got {pair}.")
        return bounds

    @model_validator(mode="after")
    def _check_combinations(self) -> Self:
        if self.inputs == []:
            raise InputError("Name at least one input, or leave `inputs` out to use every numeric column.")
        if self.input_sigma and (self.ode or (self.group and self.equation is None)):
            raise InputError("--input-sigma applies to a single law, and to fit with --group. Leave it out.")
        if self.sigma and self.weights:
            raise InputError("Give sigma or weights, not both: known uncertainties determine the weights.")
        if self.order > 1 and not self.ode:
            raise InputError("--order is that of a derivative. Name the column of times with --ode.")
        if self.share and not (self.group or self.ode):
            raise InputError("--share names constants that groups have in common. Name their column with --group.")
        if self.points and (self.ode or self.group):  # a joint refit would not keep to them
            raise InputError(f"`points` cannot be combined with {'--ode' if self.ode else '--group'}. Leave it out.")
        if self.preset and self.model is None:
            raise InputError(f"Under the preset {self.preset}, a model proposes every equation. Name one with --model.")
        if self.preset and self.hints:
            raise InputError("A preset runs the loop as it was published, which takes no hints.")
        if self.solver == "model" and (self.model is None or not self.share_rows):
            raise InputError(
                "The solver `model` shows rows to a model. Name it with --model, and say how many with --share-rows."
            )
        return self


class OptionField(NamedTuple):
    """One field of `RunConfig`."""

    name: str
    annotation: Any  # the type, without `constraints`
    constraints: tuple[Any, ...]  # pydantic's metadata, such as a lower bound
    default: Any
    option: Option

    @property
    def flag(self) -> str:
        return f"--{self.option.flag or self.name}".replace("_", "-")


def iter_options(command: Command, section: Section | None = None) -> Iterator[OptionField]:
    """Yield the fields that `command` accepts, in declaration order, and only those of `section` if it is given."""
    for name, field in RunConfig.model_fields.items():
        option = next(item for item in field.metadata if isinstance(item, Option))
        if command in option.commands and section in (None, option.section):
            constraints = tuple(item for item in field.metadata if item is not option)
            yield OptionField(name, field.annotation, constraints, field.default, option)


def count_available_cores() -> int:
    """Count the cores that this process may use: a container or a batch system often allows fewer than there are."""
    return (len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()) or 1


def _selects_default(name: str, value: object) -> bool:
    return isinstance(value, str) and value == "auto" if name == "time" else value is None
