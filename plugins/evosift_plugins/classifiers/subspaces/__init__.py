"""Nearest feature lines and planes."""
