# benchmarks/run.sh makes this in .env-peers-tensorflow/. TensorFlow lives apart because, solved
# together, the two peers hold PyTorch back by several releases.
name: covey-peers-tensorflow
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - tensorflow-cpu>=2.19
