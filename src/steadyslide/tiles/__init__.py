"""Tile grids, labels and shards."""
