"""What is made from finished runs: statistics, rankings, pages and plots."""
