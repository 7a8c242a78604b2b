"""`kinegate demo`: the real pipeline and a real broker, with no sensors needed."""
