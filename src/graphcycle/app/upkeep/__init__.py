"""Looking after what a project has stored: forgetting, following a move, and bounding caches."""
