"""The Parquet reader."""

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from lawsmith.tools.data.limits import MAX_FILE_MB, MAX_PARQUET_CELLS, check_byte_count, check_table_size
from lawsmith.tools.data.readers.cell_grid import RawTable
from lawsmith.tools.errors import InputError

MAX_ERROR_LENGTH = 200  # characters of Arrow's message


def read_parquet(data: bytes) -> RawTable:
    """Read the Parquet file `data`, except for its columns of lists or records and pandas's unnamed index."""
    try:
        file = pq.ParquetFile(pa.BufferReader(data))
        check_table_size(file.metadata.num_rows, file.metadata.num_columns, MAX_PARQUET_CELLS)
        byte_count = sum(file.metadata.row_group(index).total_byte_size for index in range(file.num_row_groups))
        check_byte_count(byte_count, MAX_FILE_MB, "Unpacked, it")
        fields = [field for field in file.schema_arrow if not field.name.startswith("__index_level_")]
        names = list(dict.fromkeys(field.name for field in fields if not pa.types.is_nested(field.type)))
        # A repeated text is stored once, so its total size is checked before it is expanded into every row.
        encoded = pq.ParquetFile(pa.BufferReader(data), read_dictionary=names).read(names)
        chunks = [chunk for column in encoded for chunk in column.chunks if pa.types.is_dictionary(chunk.type)]
        sizes = (pc.sum(pc.binary_length(chunk.dictionary).take(chunk.indices)).as_py() or 0 for chunk in chunks)
        check_byte_count(sum(sizes), MAX_FILE_MB, "Unpacked, it")
        columns = [column.cast(getattr(column.type, "value_type", column.type)) for column in encoded]
        cells = pa.table(columns, encoded.column_names).to_pandas()
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"It is damaged Parquet: {str(error).strip()[:MAX_ERROR_LENGTH]}") from None
    nested_names = [field.name for field in fields if field.name not in names]
    return RawTable(cells, notes=tuple(f"Left out column {name!r}: lists or records." for name in nested_names))
