"""The gray levels of temperatures: 16 bits of 0.01 K, as cameras that put out kelvin have them."""

STEP = 0.01
RANGE = 655.35
