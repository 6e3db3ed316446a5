"""Which heater is open: the model of the zones that the default rests on, and the heater paper's detectors."""
