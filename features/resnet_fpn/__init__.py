"""Network features: pyramids over a backbone's C2 to C5, pooled over regions. Needs torch."""
