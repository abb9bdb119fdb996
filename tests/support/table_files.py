"""Helpers that write a table's file and read it back."""

from lawsmith.tools.data.table import read_table


def write_file(directory, content, name="table.csv"):
    path = directory / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def read_content(directory, content, name="table.csv", **options):
    return read_table(write_file(directory, content, name), **options)


def format_rows(template, count=8):
    """Return `count` lines of `template`, in which i is 1, 2, ..., x is i + 0.5, y is 2*x and z is x**2."""
    return "".join(template.format(i=i, x=i + 0.5, y=2 * i + 1.0, z=(i + 0.5) ** 2) + "\n" for i in range(1, count + 1))
