"""Keras models: their files or traces, the arguments of their `fit`, and their side of the check."""
