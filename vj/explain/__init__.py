"""`vj explain`: a model at work on one picture. `survey` and `window` ask the real scanner, and `page` shows it."""
