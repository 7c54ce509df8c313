"""Find wires: edges, Hough seeds, followed edges, strips, a verifier, and a selection."""
