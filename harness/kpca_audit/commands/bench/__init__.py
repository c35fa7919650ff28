"""The `bench` command: which implementation is the fastest among the correct ones."""
