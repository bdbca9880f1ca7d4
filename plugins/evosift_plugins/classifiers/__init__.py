"""Built-in classifiers. Each family is a plugin of its own."""
