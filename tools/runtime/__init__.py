"""Compilation, random numbers, BLAS threads and file output."""
