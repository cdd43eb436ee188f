"""What eager says should happen: which op a node stands for, its marks, and how far a number may be off."""
