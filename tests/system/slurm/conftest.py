import pytest

from harness import lacking
from harness.slurm import running_cluster, why_no_cluster


@pytest.fixture(scope="session")
def shared_cluster():
    if reason := why_no_cluster():
        lacking(f"no Slurm cluster for the tests: {reason}")
    with running_cluster() as cluster:
        yield cluster


@pytest.fixture
def cluster(shared_cluster):
    """Three idle nodes, n1 to n3, with four CPUs each."""
    yield shared_cluster
    shared_cluster.clear()
