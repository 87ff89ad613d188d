"""Device equations and units, in NumPy. Nothing here does I/O or keeps state."""
