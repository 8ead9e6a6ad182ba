"""One module for each topic of a report. It formats numbers from `analysis` as sections and as findings."""
