"""One job per slide, with whole-file writes, resuming and progress."""
