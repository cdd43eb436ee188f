"""What antidotes share. A repro may hold their source, so they use only torch."""
