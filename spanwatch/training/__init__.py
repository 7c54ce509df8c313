"""Fit each kind of detector to labelled photos."""
