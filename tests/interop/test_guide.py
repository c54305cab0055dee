"""The page of the manual that needs Keras and PyTorch."""

from harness.manual import follow


def test_the_guide_to_bringing_a_model_works(covey, tmp_path):
    follow("bring-a-model.md", tmp_path, covey.env | {"KERAS_BACKEND": "torch"})
    for result in ("trained.keras", "trained.safetensors", "runs/head/model.h5"):
        assert (tmp_path / result).exists()
