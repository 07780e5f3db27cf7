"""Writing: `policy` decides what may be replaced, `atomic` writes, and the others tell what vj made."""
