"""A topic is NAME.toml, with the statements, and NAME.py, which registers a function for each claim id."""
