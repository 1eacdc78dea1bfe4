"""The one training loop, evaluation, and run folders."""
