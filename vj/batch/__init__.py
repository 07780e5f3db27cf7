"""Many pictures: a `listing` gives files, `frames` decodes them, the `runner` examines them, and `sinks` write."""
