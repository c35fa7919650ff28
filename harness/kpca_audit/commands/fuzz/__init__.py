"""The `hunt` command: search generated problems for a failure, and shrink it."""
