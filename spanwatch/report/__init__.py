"""The report page, and review in it."""
