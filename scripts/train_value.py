"""Trains a value net: the same as `gonet train value`, with the same options."""

import sys

from gonet.cli import main

if __name__ == "__main__":
    sys.exit(main(["train", "value", *sys.argv[1:]]))
