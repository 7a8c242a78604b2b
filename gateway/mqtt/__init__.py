"""What the gateway publishes, and where."""
