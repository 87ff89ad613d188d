"""The EVS board's MicroPython program. The board's twin runs the same `evs` module."""
