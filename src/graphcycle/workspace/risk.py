"""Import `graphcycle.rules.risk` instead."""

from graphcycle.rules.risk import triggers

__all__ = ["triggers"]
