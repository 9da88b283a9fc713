"""The stored card, bundles and networks."""
