"""Training: batches, the loss, optimisers, the loop, validation and checkpoints."""
