"""From a fit to tables, checks, plots and the report."""
