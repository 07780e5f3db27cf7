"""`scoring` matches detections to the truth by one of the `protocols`, which gives an `assessment` to `report`."""
