"""The JSON reader: records, rows, columns, JSON Lines and the layouts of pandas."""

import json
import re
from collections.abc import Collection
from typing import Any

import pandas as pd

from lawsmith.tools.data.limits import MAX_OBJECT_CELLS, MAX_UNPACKED_MB, check_byte_count, check_table_size
from lawsmith.tools.errors import InputError

_NON_SPACE = re.compile(r"\S")


def read_json(data: bytes) -> pd.DataFrame:
    """Return the table in `data`, which is JSON or JSON Lines in UTF-8."""
    check_byte_count(len(data), MAX_UNPACKED_MB, "As JSON, it")
    if data.count(b",") > MAX_OBJECT_CELLS:
        raise InputError(f"As JSON, it is over the limit of {MAX_OBJECT_CELLS:,} values. Save it as CSV or Parquet.")
    text, decoder, values, end = data.decode("utf-8-sig"), json.JSONDecoder(parse_int=float), [], 0
    try:
        while next_value := _NON_SPACE.search(text, end):
            value, end = decoder.raw_decode(text, next_value.start())
            values.append(value)
            check_table_size(len(values), 1)
        return _convert_to_dataframe(values[0] if len(values) == 1 else values)
    except json.JSONDecodeError as error:
        raise InputError(f"It is not valid JSON: {error.msg} in line {error.lineno}.") from None
    except RecursionError:
        raise InputError("Its JSON is nested too deeply.") from None


def _are_instances(members: Collection[Any], expected_type: type) -> bool:
    return bool(members) and all(isinstance(member, expected_type) for member in members)


def _convert_to_dataframe(value: Any) -> pd.DataFrame:
    match value:
        case list() if _are_instances(value, dict):
            check_table_size(len(value), len({key for record in value for key in record}), MAX_OBJECT_CELLS)
            return pd.DataFrame(value)
        case [list(first_row), *other_rows] if _are_instances(value, list) and len(set(map(len, value))) == 1:
            check_table_size(len(other_rows), len(first_row))
            if _are_instances(first_row, str):
                return pd.DataFrame(other_rows, columns=first_row)
            return pd.DataFrame(value, columns=[f"col{position}" for position in range(1, len(first_row) + 1)])
        case {"columns": list(headers), "data": list(rows)} if _are_instances(rows, list):
            return _convert_to_dataframe([list(map(str, headers)), *rows])
        case dict() if _are_instances(value.values(), dict) and len(set(map(frozenset, value.values()))) == 1:
            check_table_size(0, len(value))
            return pd.DataFrame(value)
        case dict():
            # Columns or one nested table, possibly beside metadata such as a title.
            lists = {key: member for key, member in value.items() if isinstance(member, list)}
            tables = [member for member in lists.values() if member and isinstance(member[0], dict | list)]
            have_equal_lengths = len(set(map(len, lists.values()))) == 1
            if len(tables) == 1 and not (len(lists) > 2 and have_equal_lengths):
                return _convert_to_dataframe(tables[0])
            if have_equal_lengths:
                check_table_size(0, len(lists))
                return pd.DataFrame(lists)
            if not lists and isinstance(value.get("data"), dict):
                return _convert_to_dataframe(value["data"])
    raise InputError('Its JSON is no table. Give rows, [{"x": 1, "y": 2}, ...], or columns, {"x": [1, ...], ...}.')
