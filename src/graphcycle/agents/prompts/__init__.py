"""What is said to agents, and the shape of their replies."""
