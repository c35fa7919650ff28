"""Turns results into the findings, tables and plots of a report."""
