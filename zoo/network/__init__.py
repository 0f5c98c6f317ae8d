"""The four parts as one module: tensors in, tensors out, and no files."""
