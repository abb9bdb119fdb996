"""Reading a user's table, and selecting the columns and rows that a search or a fit uses."""
