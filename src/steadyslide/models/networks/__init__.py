"""The networks. Each maps RGB values from 0 to 255 to logits, preprocessing included."""
