"""The game of Go: rules, ladders, the 48 planes, symmetries and SGF."""
