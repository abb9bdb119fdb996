"""Selection for predictive accuracy, on a table that no short law explains.

The posterior over forms assumes that one of them is true. Where none is, it favours forms that are too short on few
rows, and on many rows forms that explode between or beyond the measurements. Here every candidate is bounded over the
inputs' ranges, and the criterion estimates the held-out error.
"""
