"""The kinegate daemon and its command line."""
