"""One picture: `detector` takes it through a `pyramid`, `candidates` and `suppression`, as one of the `plans` says."""
