"""Text formatting, progress bars and worker pools."""
