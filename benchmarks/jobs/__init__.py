"""What four everyday jobs cost their user on real projects: questions, manual steps and paid calls."""
