"""Sampling, metrics and checks that several commands share."""
