"""Moving, borrowing and dropping git's objects themselves."""
