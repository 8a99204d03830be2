"""The board's use cases: `tasks` changes it, `views` reads it, and `loop` works through it.

The loop hands each task to `task_jobs`, pull requests to `delivery` and the task folder to `task_files`,
each under a claim, so that two loops never overlap. They only report facts: moves follow in `commit_task`.
"""
