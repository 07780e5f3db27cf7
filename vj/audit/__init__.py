"""Find the labels that are probably missing, misplaced or of the wrong class."""
