"""One document model, one renderer per format, and file output. Renderers decide nothing."""
