"""Shipping finished work, for `graphcycle ship` and for the board alike.

`commits` makes the one commit and can merge it here. `pull_requests` pushes it instead. `runs` is the
way in for a run that is no task, as `board.delivery` is for a task.
"""
