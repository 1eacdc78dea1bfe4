"""Trains a policy net: the same as `gonet train policy`, with the same options."""

import sys

from gonet.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", "policy", *sys.argv[1:]]))
