"""Read, split and augment labelled photos."""
