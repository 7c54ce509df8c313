"""The researcher's commands: train, tune, evaluate and compare."""
