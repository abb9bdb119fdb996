"""`lawsmith predict`."""

import sys
from argparse import ArgumentParser, Namespace

import lawsmith
from lawsmith.agent.option_parsing import parse_option_value
from lawsmith.cli.config_arguments import (
    add_json_argument,
    add_run_directory_argument,
    add_table_arguments,
    get_table_options,
)

DEFAULT_INTERVAL_LEVEL = 0.95


def add_arguments(parser: ArgumentParser) -> None:
    add_run_directory_argument(parser)
    add_table_arguments(parser)
    parser.add_argument(
        "--intervals",
        type=float,
        nargs="?",
        const=DEFAULT_INTERVAL_LEVEL,
        metavar="P",
        help=f"add prediction intervals at this level ({DEFAULT_INTERVAL_LEVEL}), which assume that the form is right",
    )
    parser.add_argument(
        "--solve-for",
        metavar="INPUT",
        help="FILE holds the target: find this input, with intervals, as in a calibration",
    )
    parser.add_argument(
        "--units",
        action="append",
        default=[],
        metavar="COL=UNIT",
        help="units that FILE does not give; its columns are converted to those of the run",
    )
    add_json_argument(parser)


def run(args: Namespace) -> None:
    from lawsmith.agent.result.prediction import format_prediction_warnings, predict_laws
    from lawsmith.cli.output import print_json
    from lawsmith.tools.data.table import read_table

    result = lawsmith.load(args.run_directory)
    table = read_table(args.file, keep_all_rows=True, **get_table_options(args))
    table = table.with_units(parse_option_value(args.units, dict[str, str]))
    if args.solve_for:
        solution = result.solve_for(
            args.solve_for, table, DEFAULT_INTERVAL_LEVEL if args.intervals is None else args.intervals
        )
        warnings, fields, columns = (
            solution.format_warnings(table),
            solution.to_dict(),
            [*solution.to_columns().items()],
        )
    else:
        predictions, with_bounds = predict_laws(result, table, args.intervals), args.intervals is not None
        first, *others = (prediction.to_dict(with_bounds) for prediction in predictions)
        warnings, fields = (
            format_prediction_warnings(predictions, table),
            first | ({"others": others} if others else {}),
        )
        columns = [column for prediction in predictions for column in prediction.to_columns(with_bounds).items()]
    for warning in (*table.notes[1:], *warnings):  # the first note only describes the file
        print(warning, file=sys.stderr)
    if args.json:
        print_json(fields)
        return
    # A missing value is nan and not an empty line, which CSV readers skip, shifting every later row.
    cells = [[name, *map(repr, values.tolist())] for name, values in columns]
    print("\n".join(map(",".join, zip(*cells, strict=True))))
