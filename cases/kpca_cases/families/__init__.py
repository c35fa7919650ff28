"""Generators of points and matrices. The table keys and parameter names are the public keys of suite files."""
