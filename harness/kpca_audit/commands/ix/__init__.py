"""`kpca-audit ix`: audits the IX transcription against recordings, and IX against the oracle (docs/ix.md)."""
