"""Sound: scales, earphones, calibration, synthesis, and the gate before the card."""
