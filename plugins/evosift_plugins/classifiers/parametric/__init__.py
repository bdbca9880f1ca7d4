"""Classifiers that fit a model of each class or boundary."""
