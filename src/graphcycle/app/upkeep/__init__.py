"""Looking after what a project has stored: forgetting, sharing, and bounding caches."""
