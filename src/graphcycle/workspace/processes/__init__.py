"""Running other programs, and ending everything that they start."""
