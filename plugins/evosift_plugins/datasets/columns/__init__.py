"""What each column of a file is: the target, a feature, an identifier, a weight, a date or a leak."""
