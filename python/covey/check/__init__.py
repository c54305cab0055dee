"""Before step 1, Covey and the model's framework compute the same few samples, and must agree.

The check knows nothing of how a model reaches the program. It has Covey's numbers from `covey
probe`, and the framework's from a `Twin`.
"""
