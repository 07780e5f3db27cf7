"""Follow objects from frame to frame. Start at `tracker`."""
