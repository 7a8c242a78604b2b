"""Reads datasets, fits networks, scores them and exports bundles."""
