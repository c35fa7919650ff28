"""Selects cases, runs implementations on them, and evaluates the responses."""
