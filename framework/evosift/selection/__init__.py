"""The selector: the problem that it poses, its constraints, budgets and samples, and its result."""
