"""The implementations under comparison and the oracle. They share no arithmetic."""
