"""Boosting: weigh the samples, find the best feature, fit a weak learner to it, and repeat."""
