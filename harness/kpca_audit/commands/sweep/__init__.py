"""`sweep`: how a projection depends on γ, and whether its structure is in the data or an artefact of the kernel."""
