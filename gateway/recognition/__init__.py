"""From windows to steady activities."""
