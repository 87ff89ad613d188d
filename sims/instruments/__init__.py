"""One twin for each instrument. They know their protocol, and the bench knows the physics."""
