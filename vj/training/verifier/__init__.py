"""Train the verifier, and the cascades that propose boxes to it."""
