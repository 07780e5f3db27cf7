"""The pools of features that boosting chooses from."""
