"""What --blur hides. A missed face is a leak and a false alarm only a smudge, so this errs towards hiding."""
