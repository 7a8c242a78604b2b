"""A moving body, sensors on it and a lossy link."""
