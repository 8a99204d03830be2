"""Starting and steering runs, and the steps that agents and sessions take in them."""
