"""Keeping a user who has walked away informed: the log, progress, and notifications."""
