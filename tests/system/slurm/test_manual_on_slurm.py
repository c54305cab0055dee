"""The pages of the manual that submit jobs."""

import re

from harness.manual import follow


def test_the_tutorial_ends_with_a_good_model(cluster, tmp_path):
    log = follow("tutorial.md", tmp_path, cluster.env, cluster.prefix).stdout
    assert float(re.search(r"^mean +\S+ +([\d.]+)%", log, re.MULTILINE)[1]) > 88
    assert (tmp_path / "shoes.onnx").exists()


def test_the_guide_to_slurm_works(cluster, tmp_path):
    follow("cluster.md", tmp_path, cluster.env, cluster.prefix)
    assert (tmp_path / "runs/cluster/model.h5").exists()
