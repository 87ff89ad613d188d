"""Twins: each instrument's protocol, and the benches whose physics they share.

Nothing here imports `drivers`: a twin that shared its driver's encoder would agree with its mistakes.
"""
