"""What a study leaves behind: the summary, result files and figures."""
