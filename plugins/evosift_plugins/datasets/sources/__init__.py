"""The datasets that users name, and their readers of new rows."""
