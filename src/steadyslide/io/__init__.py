"""Reading and writing slides, annotations, manifests and results."""
