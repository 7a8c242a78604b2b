"""Finds a sensor's errors, its vertical and its delay, keeps them, and corrects live samples."""
