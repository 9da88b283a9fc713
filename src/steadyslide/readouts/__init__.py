"""p16 extent and CD3/CD8 density inside the epithelium."""
