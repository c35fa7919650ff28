"""One module or package per command. No command imports another."""
