"""The training loop's own tests again, on the CUDA backend and simulated GPUs.

There the host cannot touch the backend's memory and every call runs late, so a missing copy or
wait fails. Up to three ranks have a GPU each and sum through NCCL; four go through the host.
"""

import pytest

import test_pytorch
import test_ranks
import test_resume
from harness.gpu import needs_cuda_build, on_simulated_gpus
from harness.recipe import Trainer

pytestmark = needs_cuda_build


@pytest.fixture
def covey(tmp_path):
    return on_simulated_gpus(tmp_path, gpus=3)


@pytest.fixture(scope="module")
def baseline(tmp_path_factory, data):
    run = Trainer(on_simulated_gpus(tmp_path_factory.mktemp("baseline"), gpus=3), data)()
    assert "simulated GPU" in run.result.stdout
    return run


test_as_pytorch = test_pytorch.test_rates_losses_and_weights_agree_over_twelve_steps
test_as_pytorch_on_three_ranks = test_pytorch.test_weights_agree_on_three_ranks
test_ranks_agree = test_ranks.test_ranks_agree_after_twenty_steps
test_a_rank_without_samples = test_ranks.test_three_samples_on_four_ranks_give_the_one_rank_result
test_small_parts = test_ranks.test_accumulation_agrees_when_parts_are_smaller_than_the_rank_count
test_local_batch_norm = test_ranks.test_local_batch_norm_opts_out_of_the_agreement
test_stopping_changes_no_bit = test_resume.test_stopping_mid_epoch_changes_no_bit
test_other_rank_counts = test_resume.test_a_run_continues_on_other_rank_counts


@pytest.mark.parametrize("ranks", [1, 3, 4])
def test_every_layer_type(covey, ranks):
    test_pytorch.test_every_layer_type_agrees_forward_and_backward(covey, "cuda", ranks)
