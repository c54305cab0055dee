"""A Keras model with code of the user's own becomes a trace, by way of TensorFlow's graphs.

`capture` has `tf.function` record one step in training and one in evaluation. `translation` walks
the two graphs side by side, and applies a rule from `operators` to each operation.
"""
