"""Why an answer is wrong. A cause is reported only if it reproduces the answer (docs/causes.md)."""
