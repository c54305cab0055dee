"""A short part of scripts/soak.sh."""

from soak import count_faults, soak


def test_no_fault_costs_a_bit(cluster, tmp_path):
    assert count_faults(soak(tmp_path, faults=12, seed=1, lanes=2, shared=cluster)) >= 12
