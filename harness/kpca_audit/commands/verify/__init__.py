"""The `verify` command: prove an answer that is already computed, in the caller's process."""
