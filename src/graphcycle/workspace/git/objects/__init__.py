"""Moving and dropping git's objects themselves."""
