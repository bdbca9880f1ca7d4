"""Classifiers that combine simpler ones."""
