"""The floats that have names."""

import math

pi = math.pi
nan = math.nan
inf = PINF = math.inf
NINF = -math.inf
newaxis = None
