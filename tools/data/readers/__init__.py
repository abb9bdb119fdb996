"""File readers: bytes -> `CellGrid` (all cells as text) -> `RawTable` (headers, units and typed columns)."""
