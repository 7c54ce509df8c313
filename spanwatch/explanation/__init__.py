"""Pictures of what each stage of a model makes of one photo."""
