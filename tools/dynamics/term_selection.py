"""Select each equation's terms by how well the system's solution follows the measurements.

The search sees only estimated rates, whose errors bias its equations. Its terms are therefore pooled with common ones.
The best sums for each target are estimated near the current states, and then fitted in full.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from lawsmith.tools.array_types import Array
from lawsmith.tools.dynamics.collocation import CollocationGrid
from lawsmith.tools.dynamics.subset_search import SubsetSearch, estimate_overdispersion
from lawsmith.tools.dynamics.system_prior import ProposedRate, compute_rate_costs
from lawsmith.tools.dynamics.term_library import list_candidate_terms, list_common_terms, split_terms
from lawsmith.tools.dynamics.trajectory_fit import TrajectoryFit, fit_from_smoothed
from lawsmith.tools.equation import Equation, parse
from lawsmith.tools.errors import InputError
from lawsmith.tools.selection.alternatives import (
    AlternativeModel,
    RunnerUp,
    compute_form_probability,
    compute_odds,
    select_alternatives,
)
from lawsmith.tools.selection.parameter_tying import tie_parameters
from lawsmith.tools.selection.selection_context import SelectionContext
from lawsmith.tools.statistics import thresholds

MAX_SWEEPS = 6
RESTARTED_RUNNERS_UP = 3  # of each unexplained target
MIN_NOISE_CHANGE = 0.2  # in the mean log noise: a larger change calls for another sweep
MAX_TRUSTED_COMPLEXITY = 16  # a longer equation may be a series expansion of a shorter one


@dataclass
class TermSelection:
    """The best system so far. The lists have an element for each target."""

    context: SelectionContext
    fit: TrajectoryFit
    search_equations: list[list[Equation]]
    proposed_rates: list[list[ProposedRate]]
    common_terms: list[Equation]
    runners_up: list[dict[int, tuple[float, Equation]]]  # structure hash -> excess description length, equation
    tried_systems: set[tuple[int, ...]] = field(default_factory=set)  # by their equations' structure hashes
    restarted_systems: set[tuple[int, ...]] = field(default_factory=set)  # likewise

    @staticmethod
    def from_searches(
        grid: CollocationGrid,
        search_equations: list[list[Equation]],
        proposed_rates: list[list[ProposedRate]],
        initial_equations: Sequence[Equation],
        input_names: Sequence[str],
        context: SelectionContext,
    ) -> "TermSelection":
        """Fit a first system and improve it.

        Args:
            grid: of the measurements.
            search_equations: for each target, shortest first.
            proposed_rates: for each target.
            initial_equations: the system to start from, if it can be fitted.
            input_names: the variables that the rates may depend on.
            context: of the run.

        Raises:
            InputError: if not even the simplest system can be fitted.
        """
        columns, is_constrained = grid.trajectories.columns, context.is_constrained
        simplest = [equations[0] if is_constrained else parse("0", tuple(columns)) for equations in search_equations]
        models = filter(None, map(context.build_model, (initial_equations, simplest)))
        fits = filter(None, (fit_from_smoothed(grid, model, context.should_stop) for model in models))
        fit = next((fit for fit in fits if context.allows_model(fit.model)), None)
        if fit is None and context.shapes:
            raise InputError("Found no system with the required sign and monotonicity that can be fitted.")
        if fit is None:
            raise InputError("The times or the values span too many orders of magnitude to fit a trajectory.")
        common_terms = [] if is_constrained else list_common_terms(columns, input_names)
        selection = TermSelection(
            context, fit, search_equations, proposed_rates, common_terms, [{} for _ in search_equations]
        )
        selection._improve_system()
        selection._try_restarts()
        return selection if is_constrained else selection._try_common_terms()

    @staticmethod
    def from_dict(fields: Mapping[str, Any], grid: CollocationGrid, context: SelectionContext) -> "TermSelection":
        """Restore a selection on `grid` from the `fields` of `to_dict`, under `context`."""
        runners_up = [[(excess, Equation.from_dict(item)) for excess, item in pairs] for pairs in fields["runners_up"]]
        return TermSelection(
            context=context,
            fit=TrajectoryFit.from_dict(fields["fit"], grid),
            search_equations=[list(map(Equation.from_dict, items)) for items in fields["search_equations"]],
            proposed_rates=[
                [ProposedRate(Equation.from_dict(item), cost) for item, cost in pairs]
                for pairs in fields["proposed_rates"]
            ],
            common_terms=list(map(Equation.from_dict, fields["common_terms"])),
            runners_up=[{pair[1].structure_hash: pair for pair in pairs} for pairs in runners_up],
            tried_systems=set(map(tuple, fields["tried_systems"])),
            restarted_systems=set(map(tuple, fields["restarted_systems"])),
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the state exactly, as JSON values."""
        return {
            "fit": self.fit.to_dict(),
            "search_equations": [list(map(Equation.to_dict, equations)) for equations in self.search_equations],
            "proposed_rates": [[[item.to_dict(), cost] for item, cost in pairs] for pairs in self.proposed_rates],
            "common_terms": list(map(Equation.to_dict, self.common_terms)),
            "runners_up": [[[excess, item.to_dict()] for excess, item in pairs.values()] for pairs in self.runners_up],
            "tried_systems": sorted(map(list, self.tried_systems)),
            "restarted_systems": sorted(map(list, self.restarted_systems)),
        }

    def add_equations(self, equations_by_target: Mapping[int, Sequence[Equation]]) -> "TermSelection":
        """Improve the system with the new search results `equations_by_target`, and return self."""
        for target, equations in equations_by_target.items():
            self.search_equations[target] = [*equations, *self.search_equations[target]]
        self._improve_system()
        self._try_restarts()
        return self

    def try_per_run_constants(self, single_run: "TermSelection") -> "TermSelection":
        """Return a selection whose constants may differ by run, if that is better than this one.

        Both this form and that of `single_run`, a selection on one run alone, are tried.
        """
        best, grid, should_stop = self.fit, self.fit.grid, self.context.should_stop
        models = [single_run.fit.model, self.fit.model]
        if best.target_count == 1:  # one run may not tell the form from its best alternatives
            alternatives = single_run.find_alternatives(0)[1][:2]
            models += filter(None, (self.context.build_model([other.equation]) for other in alternatives))
        for rank, model in enumerate(models):
            if should_stop() or (rank > 1 and not best.unexplained_targets):
                break
            trial = fit_from_smoothed(grid, model.resize_constants(len(grid.trajectories.labels)), should_stop)
            trial = trial and tie_parameters(trial.reestimate_noise(should_stop), should_stop)
            trial = trial if trial and self.context.allows_model(trial.model) else None
            if trial and trial.deviance + self._compute_cost(trial) < best.deviance + self._compute_cost(best):
                best = trial
        return self if best is self.fit else replace(single_run, fit=best)

    def list_uncertain_targets(self) -> list[int]:
        """Return the indices of the targets whose equations are unexplained, long, or have alternatives."""
        return [
            target
            for target, equation in enumerate(self.fit.model.get_equations())
            if equation.complexity > MAX_TRUSTED_COMPLEXITY
            or any(_is_close_alternative(other, equation) for other in self.find_alternatives(target)[1])
            or target in self.fit.unexplained_targets
        ]

    def find_alternatives(self, target: int, has_lack_of_fit: bool = False) -> tuple[float, list[AlternativeModel]]:
        """Return the probability of one `target`'s form, given whether it `has_lack_of_fit`, and its alternatives."""
        selected, columns = self.fit.model.get_equations()[target], self.fit.defects.columns

        def are_distinct(first: Array, second: Array) -> bool:
            return bool(np.linalg.norm(first - second) > thresholds.DISTINCT_RATE_TOLERANCE * np.linalg.norm(second))

        runners_up, selected_rates = [], selected(columns)
        for excess, equation in sorted(self.runners_up[target].values(), key=lambda pair: pair[0]):
            if equation.structure_hash != selected.structure_hash and are_distinct(equation(columns), selected_rates):
                runners_up.append(RunnerUp(equation, equation.complexity, partial(equation, columns), excess))
        precision = self.fit.constant_cost / max(len(self.fit.model.values), 1)
        form_probability = compute_form_probability(
            runners_up, self._compute_rate_costs(self.fit)[target], precision, has_lack_of_fit
        )
        return form_probability, select_alternatives(runners_up, form_probability, selected_rates, are_distinct)

    def _improve_system(self) -> None:
        should_stop = self.context.should_stop
        for _ in range(MAX_SWEEPS):
            start = self.fit
            for target in range(start.target_count):
                self._improve_equation(target)
            if should_stop():
                return
            has_changed, self.fit = self.fit is not start, self.fit.reestimate_noise(should_stop)
            noise_change = np.abs(np.log(self.fit.noise.sigma / start.noise.sigma)).mean(axis=0).max()
            if not has_changed and noise_change < MIN_NOISE_CHANGE:
                return
            self.tried_systems.clear()  # a system that lost from poor states, or under other noise, may now win

    def _try_common_terms(self) -> "TermSelection":
        """Return a selection that starts from no terms and adds only common ones, if it ends better than this one.

        Equations change one at a time, so an odd term of the search can stay once the others have adapted to it.
        """
        context, equations = self.context, self.fit.model.get_equations()
        used_hashes = {term.structure_hash for equation in equations for term in split_terms(equation)}
        if used_hashes <= {term.structure_hash for term in self.common_terms} or context.should_stop():
            return self
        empty = context.build_model([parse("0", equation.variables) for equation in equations])
        if not (start := empty and fit_from_smoothed(self.fit.grid, empty, context.should_stop)):
            return self
        other = TermSelection(
            context, start, [[] for _ in equations], self.proposed_rates, self.common_terms, [{} for _ in equations]
        )
        other._improve_system()
        other.search_equations = self.search_equations
        return min(
            (self, other),
            key=lambda item: (len(item.fit.unexplained_targets), item.fit.deviance + item._compute_cost(item.fit)),
        )

    def _try_restarts(self) -> None:
        """Refit the system, and its best runners-up, from the smoothed states and with their own noise estimates.

        Under a wrong equation the states follow the noise, whose size is then underestimated. A correct equation gains
        little until both are undone.
        """
        should_stop, unexplained = self.context.should_stop, self.fit.unexplained_targets
        equations = self.fit.model.get_equations()
        systems = [equations] if unexplained else []
        for target in sorted(unexplained):
            close = (item for excess, item in self.runners_up[target].values() if excess < thresholds.MAX_EXCESS_LENGTH)
            longest = sorted(close, key=lambda other: -other.complexity)[:RESTARTED_RUNNERS_UP]  # they fit best
            systems += [[*equations[:target], other, *equations[target + 1 :]] for other in longest]
        for system in systems:
            key = tuple(member.structure_hash for member in system)
            if should_stop() or key in self.restarted_systems:
                continue
            self.restarted_systems.add(key)
            model = self.context.build_model(system)
            restart = model and fit_from_smoothed(self.fit.grid, model, should_stop)
            restart = restart and restart.reestimate_noise(should_stop).reestimate_noise(should_stop)
            if restart and restart.unexplained_targets < unexplained and self.context.allows_model(restart.model):
                self.fit, self.runners_up = restart, [{} for _ in system]
                self.tried_systems.clear()
                self._improve_system()
                return

    def _improve_equation(self, target: int) -> None:
        context, start, equations = self.context, self.fit, self.fit.model.get_equations()
        for equation in [] if context.should_stop() else self._propose_equations(target, equations):
            system = [*equations[:target], equation, *equations[target + 1 :]]
            key = tuple(member.structure_hash for member in system)
            if context.should_stop() or key in self.tried_systems or not context.allows_equation(equation):
                continue
            self.tried_systems.add(key)
            model = None if equation.structure_hash == equations[target].structure_hash else context.build_model(system)
            trial = model and start.refit_model(model, [target], should_stop=context.should_stop)
            if not trial or not context.allows_model(trial.model):
                continue
            excess, runners_up = self._compute_excess_length(trial, target), self.runners_up[target]
            if excess < 0:
                self.fit, trial, excess = trial, self.fit, -excess
                runners_up.update({key: (old + excess, other) for key, (old, other) in runners_up.items()})
            runner_up = trial.model.get_equations()[target]
            runners_up[runner_up.structure_hash] = excess, runner_up

    def _propose_equations(self, target: int, equations: list[Equation]) -> list[Equation]:
        if self.context.is_constrained:
            return self.search_equations[target]
        current_terms = split_terms(equations[target])
        other_terms = [term for other in (*equations[:target], *equations[target + 1 :]) for term in split_terms(other)]
        search_results = (self.search_equations[target], *self.search_equations)  # this target's have priority
        search_terms = [term for found in search_results for equation in found for term in split_terms(equation)]
        candidates = list_candidate_terms(current_terms, self.common_terms, [*other_terms, *search_terms])
        candidates = list(filter(self.context.allows_equation, candidates))
        with np.errstate(all="ignore"):
            repeated_hashes = {term.structure_hash for term in other_terms}
            search = SubsetSearch(self.fit, target, current_terms, candidates, repeated_hashes)
            sums = search.propose_equations({term.structure_hash for term in self.common_terms})
        return [*sums, *(proposed.equation for proposed in self.proposed_rates[target])]

    def _compute_excess_length(self, trial: TrajectoryFit, target: int) -> float:
        """Return by how much the description of `trial`, which differs in one `target`, is longer than the best."""
        fit = self.fit
        overdispersion = estimate_overdispersion(min(trial, fit, key=lambda option: option.deviance), target)
        return self._compute_cost(trial) - self._compute_cost(fit) + (trial.deviance - fit.deviance) / overdispersion

    def _compute_cost(self, fit: TrajectoryFit) -> float:
        """Return the description length of `fit` without its deviance."""
        per_run_cost = thresholds.PER_GROUP_PRIOR_COST * len(fit.model.per_group_names)
        return sum(self._compute_rate_costs(fit)) + fit.constant_cost + per_run_cost

    def _compute_rate_costs(self, fit: TrajectoryFit) -> list[float]:
        """A rate that is undefined just beside a run's measured start, as a root is at 0, has no unique solution."""
        equations, trajectories = fit.model.get_equations(), fit.grid.trajectories
        starts = {name: column[trajectories.edges[:-1]] for name, column in trajectories.columns.items()}
        starts |= {name: np.nextafter(starts[name], -np.inf) for name in trajectories.targets}
        with np.errstate(all="ignore"):
            costs = compute_rate_costs(equations, self.proposed_rates, fit.defects.columns)
            return [
                cost + thresholds.BEHAVIOR_COSTS["pole"] * (not np.isfinite(equation(starts)).all())
                for cost, equation in zip(costs, equations, strict=True)
            ]


def _is_close_alternative(other: AlternativeModel, selected: Equation) -> bool:
    """An alternative with more constants only elaborates the selected equation."""
    is_close = other.odds > compute_odds(thresholds.CLOSE_DESCRIPTION_LENGTH)
    return is_close and bool(other.equation.tape["free"].sum() <= selected.tape["free"].sum())
