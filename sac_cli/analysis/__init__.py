"""What is made from finished runs: statistics, reports, plots and exports."""
