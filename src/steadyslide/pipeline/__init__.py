"""Projects, their DVC stages and their recipes."""
