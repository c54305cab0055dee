# The programs that Covey trades files with. tests/run.sh --interop makes this environment in
# .env-interop/.
name: covey-interop
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pytest
  - pytest-xdist
  - h5py
  - cloudpickle
  - numpy
  - pillow
  - scikit-learn
  - pytorch-cpu
  - torchvision=*=cpu*
  - onnxruntime=*=*cpu
  - onnx
  - onnxscript
  - timm
  - keras
  - safetensors
  - huggingface_hub
  - tensorboard
