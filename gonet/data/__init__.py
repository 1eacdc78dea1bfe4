"""From game records or tensors to data sets, and from data sets to batches."""
