"""Claude Code as a worker."""
