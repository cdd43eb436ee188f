"""A generated program as plain data, and its rendering to a case file."""
