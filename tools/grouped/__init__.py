"""One form for many groups of rows, with constants that are shared or differ by group."""
