"""The fingerprint that shows whether a run is resumed on the data that it began with."""

import hashlib

import numpy as np

from lawsmith.tools.data.table import Table
from lawsmith.tools.errors import InputError


def compute_fingerprint(table: Table) -> str:
    """Hash the headers, units and values of `table`, so that it may be saved again or in another file format."""
    digest = hashlib.sha256()
    for header in table.names:
        try:
            numbers = table.get_numbers(header)
            values = np.where(np.isnan(numbers), np.nan, numbers).astype("<f8").tobytes()  # NaN has many bit patterns
        except InputError:
            values = ascii(table.get_labels(header).tolist()).encode()
        digest.update(ascii((header, table.units.get(header))).encode())
        digest.update(values)
    return digest.hexdigest()
