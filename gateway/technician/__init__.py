"""What a technician does at a gateway: set up, calibrate, check and watch."""
