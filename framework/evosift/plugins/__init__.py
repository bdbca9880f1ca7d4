"""Hooks, the registry of components, their options, and what they may offer."""
