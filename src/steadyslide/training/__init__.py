"""Networks, distortions, the stability loss and fitting: the only home of Keras."""
