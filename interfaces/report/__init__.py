"""A result as text, plots and files, for the terminal, the tools, the page and the HTML report."""
