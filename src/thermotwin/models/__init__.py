"""What is learnt about a machine: virtual sensors, forecasters and the heater model."""
