"""One module for each kind of DVC stage."""
