"""Settings for a project that has no recipe, drafted from its data."""
