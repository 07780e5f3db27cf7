"""The last stage of a verifier: a frozen, pretrained trunk, and a small head that learns the user's objects."""
