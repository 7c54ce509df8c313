"""The stages of processing a flight, from input files to exports."""
