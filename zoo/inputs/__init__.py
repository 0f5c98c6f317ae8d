"""From examples to batches: tokens, and features from the encoder, the disk or memory."""
