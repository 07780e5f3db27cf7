"""Cascade schedules: which samples each round boosts on, where stages end, and when to stop."""
