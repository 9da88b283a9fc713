"""What is drawn over a slide. Every layer is painted tile by tile, so its size doesn't matter."""
