"""The `check` command: pass or fail one implementation."""
