"""--version and --help."""

import re

import pytest

OPTIONS = {
    "train": """model data out epochs steps-per-epoch batch-size accumulate optimizer lr momentum
        nesterov weight-decay clip-norm label-smoothing schedule warmup-steps augment seed
        no-shuffle val val-fraction patience init freeze freeze-except mean std batch-norm device
        threads log-every checkpoint-every keep stop-at-step overwrite config json""",
    "eval": "data split json",
    "predict": "data split out images layout skip-bad",
    "pack": "out size channels skip-bad overwrite images labels layout pixel-scale",
    "crossval": "folds fold model data out epochs",
    "sweep": "out ranks-per-run dry-run",
    "export": "out json",
    "hessian": "data split out top tolerance trace density full layers samples seed json",
    "report": "out data split json",
    "summary": "model json",
}


@pytest.mark.parametrize("ranks", [1, 2])
def test_the_version_is_printed_once(covey, ranks):
    stdout = covey(version=True, ranks=ranks).stdout
    assert len(re.findall(r"(?im)^covey \d+\.\d+\.\d+", stdout)) == 1


def test_help_lists_the_commands(covey):
    assert OPTIONS.keys() <= set(covey(help=True).stdout.split())


@pytest.mark.parametrize("command", OPTIONS)
def test_help_lists_a_commands_options(covey, command):
    listed = re.findall(r"--([a-z-]+)", covey(command, help=True).stdout)
    assert set(OPTIONS[command].split()) <= set(listed)


def test_an_unknown_command_gets_the_nearest_one(covey):
    message = covey("trian", ranks=2, status=2).error
    assert "trian" in message
    assert "did you mean 'train'?" in message
