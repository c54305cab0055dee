"""A script trains once on its allocation, whether it was started once or on every task."""

import json

import numpy as np
import pytest

from harness.data import samples
from harness.processes import wait_for_step
from harness.runs import read_probabilities
from harness.scripts import Python

NODES = ["--nodes=3", "--ntasks=3"]
SCRIPT = """
    x, y = np.load("arrays.npz").values()
    try:
        covey.fit("mlp", x, y, epoch=1)
    except covey.UsageError as error:
        refusal = str(error)
    def note(epoch):
        print("called back with", epoch["val_rows"])
    scoring = dict(val_fraction=0.25, metrics={"rows": lambda outputs, _: len(outputs)})
    run = covey.fit("mlp", x, y, epochs=2, batch_size=8, callbacks=[note], **scoring)
    with open(f"task-{os.environ.get('SLURM_PROCID', 0)}.json", "w") as file:
        json.dump([refusal, str(run.out), run.predict(x).tolist()], file)
"""


@pytest.fixture
def python_under(cluster, tmp_path):
    np.savez(tmp_path / "arrays.npz", **samples(24)._asdict())
    return lambda *launcher: Python(tmp_path, [*cluster.prefix, *launcher], cluster.env)


@pytest.mark.parametrize(
    ("launcher", "copies"), [(["salloc"], 1), (["srun"], 3), (["srun", "--mpi=pmix"], 3)]
)
def test_it_trains_once_on_all_nodes(python_under, covey, tmp_path, launcher, copies):
    result = python_under(*launcher, *NODES)(SCRIPT)
    assert result.output.count("3 ranks on 3 nodes") == result.output.count("epoch 2/2") == 1
    assert result.output.count("called back with 6.0") == 2
    (run,) = (tmp_path / "runs").iterdir()
    covey("predict", run, data="arrays.npz", out="expected.h5")
    found = [json.loads(file.read_text()) for file in tmp_path.glob("task-*.json")]
    assert len(found) == copies
    for refusal, folder, probabilities in found:
        assert "did you mean epochs=" in refusal
        assert folder == str(run)
        assert probabilities == pytest.approx(
            read_probabilities(tmp_path / "expected.h5"), abs=1e-5
        )
    assert not list(tmp_path.glob(".covey-*"))


def test_tasks_whose_calls_differ_are_refused(python_under, tmp_path):
    result = python_under("srun", *NODES)("""
        x, y = np.load("arrays.npz").values()
        task = int(os.environ["SLURM_PROCID"])
        calls = [{"out": f"fold-{task}"}, {"x": x[task::3], "y": y[task::3]}, {"lr": 1 + task // 2}]
        for call in calls:
            try:
                covey.fit(**{"model": "mlp", "x": x, "y": y, "epochs": 1, **call})
            except covey.UsageError as error:
                sys.stdout.write(f"{error}\\n")
    """)
    for part in ("out=", "x or y", "lr="):
        assert result.stdout.count(f"differ in {part}, but") == 3
    assert result.stdout.count("COVEY_ALONE=1") == 9
    assert not [*tmp_path.glob("fold-*"), *tmp_path.glob("runs"), *tmp_path.glob(".covey-*")]


def test_a_signal_to_the_job_saves_and_ends_every_task(python_under, cluster, tmp_path):
    script = "covey.fit('mlp', 'arrays.npz', steps_per_epoch=10**8, log_every=1, out='run')"
    with python_under("srun", *NODES).start(script) as job:
        wait_for_step(tmp_path / "run", 2)
        cluster("scancel", "--signal=USR1", cluster("squeue", "-ho", "%i"))
        result = job.wait()
    assert result.status == 75, result
    assert list(tmp_path.glob("run/checkpoints/step-*.h5"))
