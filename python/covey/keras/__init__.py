"""Keras models: their files or traces, the arguments of `fit`, and their side of the check."""
