"""Score findings against labels."""
