"""From annotations and image labels to a class for each pixel, tile or point."""
