"""The detached process that does a run's jobs."""
