"""Modbus, MQTT, replayed and simulated devices."""
