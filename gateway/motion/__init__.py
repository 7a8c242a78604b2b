"""From timed samples to aligned, upright windows."""
