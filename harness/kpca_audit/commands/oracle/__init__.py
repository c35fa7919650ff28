"""Certified reference values for users' own tests."""
