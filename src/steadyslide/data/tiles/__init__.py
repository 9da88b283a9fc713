"""Tile grids and shards."""
