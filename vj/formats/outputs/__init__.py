"""Writing: `policy` decides what may be replaced, `kinds` and `folders` tell what vj made, and `atomic` writes."""
