"""What the hosts' hooks do, and waking an idle session."""
