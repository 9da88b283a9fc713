"""Where each point of one slide lies on another: a rescan, or a serial section."""
