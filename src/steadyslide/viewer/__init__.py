"""A local web viewer: slides, layers, strokes, and a model that follows them."""
