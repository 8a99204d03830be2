"""Registering with a host, and checking that a machine is ready."""
