"""The versions of the user's work: snapshots, checkpoints, branches and copies. None holds a private file."""
