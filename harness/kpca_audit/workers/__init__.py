"""Sends problems to implementations, each of which runs in its own process."""
