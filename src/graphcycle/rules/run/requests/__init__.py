"""What people, sessions and the board may ask of a run, and the facts that each request comes to."""
