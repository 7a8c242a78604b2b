"""BLE links, and one driver per maker."""
