"""The procedure that is fitted to training rows, and its storage."""
