"""The compiled search on one island: it corrects and mutates members, fits each result, and archives the best."""
