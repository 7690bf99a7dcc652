"""Settings and site profiles."""
