"""What a bench does. Each procedure is a plain function of a run and a bench, and works through drivers."""
