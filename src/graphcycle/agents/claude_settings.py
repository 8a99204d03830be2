"""Where Claude Code keeps its files."""

from graphcycle.agents.claude.settings import folder

__all__ = ["folder"]
