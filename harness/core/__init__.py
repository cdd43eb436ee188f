"""The words that all other packages use, as plain typed data. Nothing here imports torch."""
