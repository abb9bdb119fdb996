from lawsmith.cli import program

raise SystemExit(program())
