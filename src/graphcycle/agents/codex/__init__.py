"""Codex as a worker."""
