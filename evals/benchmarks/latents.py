"""The MOD-SR poster's Figure 4 from our network: three latent spaces by t-SNE, coloured by four properties of a law."""

import itertools
from argparse import ArgumentParser, Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from lawsmith.evals.arguments import make_number_type
from lawsmith.evals.harness.report import format_table
from lawsmith.tools.array_types import Array
from lawsmith.tools.equation import Equation
from lawsmith.tools.errors import require_extra
from lawsmith.tools.solvers.neural.generator import generate_batches
from lawsmith.tools.solvers.neural.tokens import decode_template

MIN_LAW_COUNT = 40  # above t-SNE's perplexity
GRID_SIZE = 100
NEIGHBOUR_COUNT = 10
GENERATOR_SEED = 4  # training seeds the generator with several numbers, so it never draws these problems
PROPERTIES = ("non-convexity", "upwardness", "mean of normalised y", "log oscillations")


def add_arguments(parser: ArgumentParser) -> None:
    add, law_count = parser.add_argument, make_number_type(int, MIN_LAW_COUNT)
    add("--laws", type=law_count, default=1500, metavar="N", help="generated laws to embed (default: %(default)s)")
    add("--plot", type=Path, default=Path("latents.png"), metavar="FILE", help="(default: %(default)s)")


def run(args: Namespace) -> str:
    require_extra("all", "torch", "safetensors", "sklearn")
    from matplotlib.figure import Figure
    from sklearn.manifold import TSNE
    from sklearn.model_selection import cross_val_score
    from sklearn.neighbors import KNeighborsRegressor

    tokens, numbers, properties = map(np.array, zip(*itertools.islice(_generate_laws(), args.laws), strict=True))
    figure, rows = Figure(figsize=(11, 7.5), layout="constrained"), []
    panels: Any = figure.subplots(3, len(PROPERTIES), subplot_kw={"xticks": [], "yticks": []})
    for (space, vectors), panel_row in zip(_embed_laws(tokens, numbers).items(), panels, strict=True):
        coordinates, row = TSNE(random_state=0).fit_transform(vectors), {"space": space}
        panel_row[0].set_ylabel(space)
        for name, values, panel, top_panel in zip(PROPERTIES, properties.T, panel_row, panels[0], strict=True):
            panel.scatter(*coordinates.T, c=values, s=3, cmap="coolwarm", linewidths=0)
            top_panel.set_title(name)
            row[name] = f"{cross_val_score(KNeighborsRegressor(NEIGHBOUR_COUNT), vectors, values).mean():.2f}"
        rows.append(row)
    figure.savefig(args.plot, dpi=90)
    caption = f"Drew {args.plot}. R² of each property, from a law's {NEIGHBOUR_COUNT} nearest neighbours:"
    return f"{caption}\n\n{format_table(rows)}"


def _generate_laws() -> Iterator[tuple[Array, Array, list[float]]]:
    """Yield the tokens, numbers and properties of distinct templates of one input."""
    seen_templates = set()
    for batch in generate_batches(512, GENERATOR_SEED):
        for table, tokens, numbers in zip(batch.tables, batch.tokens, batch.numbers, strict=True):
            if not table[1:-1].any() and tokens.tobytes() not in seen_templates:
                law = Equation.from_terms(decode_template(tokens.tolist(), numbers.tolist()), ["x"])
                y = law({"x": np.linspace(table[0].min(), table[0].max(), GRID_SIZE)})
                if np.isfinite(y).all() and np.ptp(y) > 0:
                    seen_templates.add(tokens.tobytes())
                    yield tokens, numbers, _compute_properties((y - y.min()) / np.ptp(y))


def _compute_properties(y: Array) -> list[Any]:
    directions = np.sign(np.diff(y))
    turn_count = np.count_nonzero(np.diff(directions))
    return [np.mean(np.diff(y, 2) < -1e-9), directions.mean(), y.mean(), np.log1p(turn_count)]


def _embed_laws(tokens: Array, numbers: Array) -> dict[str, Array]:
    import torch

    from lawsmith.tools.solvers.neural.weights import get_weights_path, load_network

    network, sequences = load_network(get_weights_path("mod-sr")), torch.from_numpy(tokens)
    states = network.symbolic(sequences, torch.from_numpy(numbers))
    return {
        "symbolic encoder, pooled": states.mean(1).numpy(),
        "symbolic encoder, token by token": states.flatten(1).numpy(),
        "MOD-SR's embedder": network.embeddings[sequences].flatten(1).numpy(),
    }
