"""One module per way of decoding a slide; each hands out fixed tiles."""
