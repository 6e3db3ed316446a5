"""The live loop and its alarms."""
