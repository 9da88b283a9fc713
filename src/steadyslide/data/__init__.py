"""From slides and annotations to labels, tissue, splits, tiles and patches."""
