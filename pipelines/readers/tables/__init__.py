"""Tables of district counts and of gauge readings, long or wide."""
