"""The certified oracle: an unverified solver, whose output a small verifier proves in ball arithmetic.

See docs/oracle.md.
"""
