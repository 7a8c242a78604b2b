"""The activities that subscribers can count on. Another bundle may bring other labels."""

POSTURES = ("lying", "sitting", "standing")
WALKING = "walking"
STEPPING = (WALKING, "stairs_up", "stairs_down")
LOCOMOTION = (*STEPPING, "running", "cycling")
ACTIVITIES = (*POSTURES, *LOCOMOTION)
UNKNOWN = "unknown"
