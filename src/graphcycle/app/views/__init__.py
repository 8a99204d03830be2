"""What a run looks like to a session, a terminal and the console. Nothing here writes."""
