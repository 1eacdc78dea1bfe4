"""Train AlphaGo's policy and value networks from game records, on NumPy or CuPy."""

__version__ = "0.1.0"
