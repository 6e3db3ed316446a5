"""Learn a hot machine from its healthy logs, and tell whether an odd reading is the sensor or the equipment."""
