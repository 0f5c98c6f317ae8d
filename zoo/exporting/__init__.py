"""Leaving the zoo: as an ONNX graph, or in transformers' own layout."""
