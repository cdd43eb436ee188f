"""All that a case can reach: finding it, saving it, and putting it back."""
