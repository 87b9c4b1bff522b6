"""The compiled arithmetic."""
