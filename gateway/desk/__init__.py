"""Where events become alerts, reach the disk and the broker, and are answered by carers."""
