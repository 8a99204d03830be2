"""The words of what is shipped, and the pull requests that the loop watches besides its tasks'."""
