"""Finds the files that a user names in a message, which the tools may then read."""

import re


def find_file_paths(text: str) -> set[str]:
    """Return the possible paths in `text`: bare, quoted, or with spaces escaped as for a file dragged to a terminal."""
    quoted = [path for quote in "'\"`" for path in re.findall(f"(?<!\\w){quote}([^{quote}]+){quote}", text)]
    words = [word.replace("\\ ", " ") for word in re.findall(r"(?:\\ |\S)+", text)]
    bare = [word.removeprefix("path=").lstrip("('\"`").rstrip(".,;:!?)'\"`") for word in words]
    return {path for path in (*quoted, *bare) if path.isprintable() and re.search(r"[./\\]", path)}
