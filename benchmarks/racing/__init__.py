"""The parts of speed.py: our implementations, the other libraries', and the timing of both."""
