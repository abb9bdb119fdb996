"""A file over a size limit is rejected before the memory that the limit guards is allocated."""

import io
import json
import subprocess
import sys
import zipfile

import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from lawsmith import InputError
from lawsmith.tools.data import limits
from lawsmith.tools.data.table import read_table

MAX_EXTRA_MB = 400  # beyond what the imports take

READER_SCRIPT = f"""
import json, resource, sys
from lawsmith import InputError
from lawsmith.tools.data.table import read_table

def get_peak_mb():
    # getrusage would start from the peak of the process that started this one.
    return int(open("/proc/self/status").read().split("VmHWM:")[1].split()[0]) / 1000

resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
before = get_peak_mb()
for path in sys.argv[1:]:
    try:
        read_table(path)
    except InputError as error:
        print(json.dumps([str(error), get_peak_mb() - before < {MAX_EXTRA_MB}]))
"""


def write_sparse_file(path):
    with path.open("wb") as file:
        file.truncate(10 * limits.MAX_FILE_MB * 10**6)  # sparse, so it takes no disk


def write_workbook_bomb(path):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("xl/sharedStrings.xml", b"")
        archive.getinfo("xl/sharedStrings.xml").file_size = 10**9  # the size that its directory states


def write_workbook_with_distant_cell(path):
    workbook = openpyxl.Workbook()
    workbook.active["A1"], workbook.active["XFD1048576"] = 1, 2
    workbook.save(buffer := io.BytesIO())
    path.write_bytes(buffer.getvalue())


def create_zip_writer(part, content, **other_parts):
    def write_archive(path):
        with zipfile.ZipFile(path, "w") as archive:
            for name, xml in {part: content, **other_parts}.items():
                archive.writestr(name, xml)

    return write_archive


def create_parquet_writer(row_count, column_count):
    column = pa.nulls(row_count)
    return lambda path: pq.write_table(pa.table({f"x{index}": column for index in range(column_count)}), path)


def write_long_json(path):
    with path.open("wb") as file:
        file.write(b"[[")
        file.truncate(limits.MAX_UNPACKED_MB * 10**6 + 1)


def write_parquet_bomb(path):
    texts = pa.DictionaryArray.from_arrays(np.zeros(20_000, np.int8), ["a" * 100_000])
    pq.write_table(pa.table({"x": texts}), path, store_schema=False)


def create_text_writer(content):
    return lambda path: path.write_text(content(), encoding="utf-8")


DISTANT_ODS_CELL = """<table:table-row table:number-rows-repeated="90000"/><table:table-row>
<table:table-cell table:number-columns-repeated="900"/><table:table-cell office:value="1"/>"""
LONG_SHARED_STRING = {"xl/sharedStrings.xml": f"<si>{'a' * 32_000}</si>"}

OVERSIZED_FILES = [
    (write_sparse_file, "limit of 400 MB"),
    (create_text_writer(lambda: "x,y\n" + "1,2\n" * 2_100_000), "limit of 2,000,000 rows"),
    (create_text_writer(lambda: "1," * 1500 + "\n"), "limit of 1,000 columns"),
    (create_text_writer(lambda: "x,y\n" + "1,2\n" * 100_000 + "1," * 900), "limit of 20,000,000 cells"),
    (create_text_writer(lambda: "x" * 5_000_000), "limit of 100,000 characters"),
    (create_text_writer(lambda: "[" * 100_000), "nested too deeply"),
    (create_text_writer(lambda: json.dumps([{str(key): 1} for key in range(50_000)])), "limit of 1,000 columns"),
    (write_workbook_bomb, "Unpacked, the workbook is over the limit of 200 MB"),
    (write_workbook_with_distant_cell, "reaches row 1,048,576 and column 16,384"),
    (create_zip_writer("content.xml", DISTANT_ODS_CELL), "reaches row 90,001 and column 901"),
    (
        create_zip_writer("xl/worksheets/1.xml", '<c t="s"><v>0</v></c>' * 10_000, **LONG_SHARED_STRING),
        "limit of 200 MB",
    ),
    (write_long_json, "As JSON, it is over the limit of 200 MB"),
    (create_text_writer(lambda: "[[" + "1," * 5_000_001), "limit of 5,000,000 values"),
    (create_parquet_writer(1_000_000, 51), "limit of 50,000,000 cells"),
    (write_parquet_bomb, "Unpacked, it is over the limit of 400 MB"),
]


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_an_oversized_file_is_rejected_in_bounded_memory(tmp_path):
    paths = [tmp_path / str(number) for number in range(len(OVERSIZED_FILES))]
    for path, (write, _) in zip(paths, OVERSIZED_FILES, strict=True):
        write(path)
    lines = subprocess.check_output([sys.executable, "-c", READER_SCRIPT, *paths], text=True).splitlines()
    for line, (_, expected) in zip(lines, OVERSIZED_FILES, strict=True):
        message, is_within_memory = json.loads(line)
        assert expected in message
        assert is_within_memory, message


@pytest.mark.parametrize(
    ("row_count", "column_count", "message"),
    [(2_000_001, 1, "limit of 2,000,000 rows"), (1, 1001, "limit of 1,000 columns")],
)
def test_a_table_in_memory_has_the_same_limits(row_count, column_count, message):
    with pytest.raises(InputError, match=message):
        read_table({f"x{index}": np.zeros(row_count) for index in range(column_count)})


def test_header_rows_do_not_count_towards_the_row_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 5)
    (path := tmp_path / "table.csv").write_text("A title\nx,y\n" + "1,2\n" * 5, encoding="utf-8")
    assert len(read_table(path).cells) == 5
    path.write_text("x,y\n" + "1,2\n" * 6, encoding="utf-8")
    with pytest.raises(InputError, match="limit of 5 rows"):
        read_table(path)
