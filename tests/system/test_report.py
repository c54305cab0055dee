"""report.html of one run, against numbers that are worked out here."""

import json
import math
import shutil

import numpy as np
import pytest

from harness import ROOT
from harness.data import Samples, samples, standard_splits, write_hdf5
from harness.launch import Covey
from harness.pages import number, read_page
from harness.recipe import MODELS, Trainer
from harness.runs import assert_close, read_probabilities

FIXTURES = ROOT / "tests" / "fixtures"
LINEAR = MODELS / "linear.toml"
STOPPED = 75
NAMES = [
    b"<script>alert(1)</script>",
    b"' onload='x\" &amp; {}",
    "\u732b \u202eright to left".encode(),
    b"bad \xff\xc3 \x07byte",
    "\u00e9".encode() * 5000,
]
SHOWN = [
    *(name.decode() for name in NAMES[:3]),
    "bad \ufffd\ufffd \ufffdbyte",
    "\u00e9" * 80 + "\N{HORIZONTAL ELLIPSIS}",
]


def noise(count, classes, shape=(4, 5, 3), seed=0):
    """Nothing can be learnt from it, so there are mistakes of every kind."""
    images = samples(count, seed, shape).images
    return Samples(images, np.random.default_rng(seed).integers(classes, size=count))


def confusion_of(labels, predictions, classes):
    matrix = np.zeros((classes, classes), int)
    np.add.at(matrix, (labels, predictions), 1)
    return matrix


def counts_in(page):
    return [[int(cell or 0) for cell in row[1:]] for row in page["confusion"].rows()[1:]]


def index_of(figure):
    return int(figure.text.rpartition("#")[2])


def status_of(page):
    return page.all("h1")[0].all("span")[0].text


def predicted(covey, run, data):
    covey("predict", run, data=data, out="p.h5")
    return read_probabilities(covey.cwd / "p.h5")


@pytest.fixture(scope="module")
def confused(tmp_path_factory):
    """A run on two ranks with awkward names, its report, its test samples and its predictions."""
    covey = Covey(tmp_path_factory.mktemp("confused"))
    splits = {"train": noise(40, 5, seed=1), "test": noise(91, 5, seed=2)}
    data = write_hdf5(covey.cwd / "<b>.h5", splits, NAMES)
    run = Trainer(covey, data)("<i>&run", model=LINEAR, ranks=2)
    return run, read_page(run.path), splits["test"], predicted(covey, run.path, data)


def test_the_confusion_matrix_is_that_of_the_predictions(confused):
    _, page, test, probabilities = confused
    assert counts_in(page) == confusion_of(test.labels, probabilities.argmax(1), 5).tolist()


def test_the_scores_of_each_class(confused):
    _, page, test, probabilities = confused
    matrix = confusion_of(test.labels, probabilities.argmax(1), 5)
    hits, given, said = matrix.diagonal(), matrix.sum(1), matrix.sum(0)
    with np.errstate(invalid="ignore"):
        expected = np.stack([given, hits / said, hits / given, 2 * hits / (given + said)], 1)
    shown = [[number(cell) for cell in row[1:5]] for row in page["class-scores"].rows()[1:]]
    assert np.array(shown) == pytest.approx(expected, abs=5.01e-4, nan_ok=True)


def test_the_worst_mistakes_are_those_with_the_highest_loss(confused):
    _, page, test, probabilities = confused
    of_label = probabilities[np.arange(91), test.labels]
    worst = [i for i in np.argsort(of_label) if probabilities[i].argmax() != test.labels[i]][:18]
    figures = page["mistakes"].all("figure")
    assert [index_of(figure) for figure in figures] == worst
    for figure, i in zip(figures, worst, strict=True):
        names = [name.text for name in figure.all("bdi")]
        assert names == [SHOWN[test.labels[i]], SHOWN[probabilities[i].argmax()], f"#{i}"]
        assert f"{probabilities[i].max():.1%}" in figure.text
        assert np.array_equal(figure.pixels(), test.images[i])


def test_names_stay_text(confused):
    _, page, _, _ = confused
    assert page["confusion"].rows()[0][1:] == SHOWN
    assert page.all("h1")[0].all("bdi")[0].text == "<i>&run"
    assert page.terms()["data"].endswith("/<b>.h5")


def test_the_curves_and_figures_are_those_of_the_metrics(baseline):
    page = read_page(baseline.path)
    for title, name, kind, key in (
        ("Loss", "batches", "step", "loss"),
        ("Loss", "training", "epoch", "train_loss"),
        ("Loss", "test", "epoch", "val_loss"),
        ("Accuracy", "training", "epoch", "train_accuracy"),
        ("Accuracy", "test", "epoch", "val_accuracy"),
        ("Learning rate", "", "step", "lr"),
    ):
        epochs, values = page.chart(title).curve(name).T
        expected = baseline.series(kind, key)
        assert epochs * 5 == pytest.approx(baseline.series(kind, "step"), abs=0.02)
        assert values == pytest.approx(expected, abs=2e-3 * max(expected))
    last, terms = baseline.events("epoch")[-1], page.terms()
    assert terms["Test accuracy"] == f"{last['val_accuracy']:.2%}"
    assert terms["Test loss"] == f"{last['val_loss']:.4f}"
    assert (terms["Epochs"], terms["lr"], terms["schedule"]) == ("4", "0.02", "cosine")
    assert status_of(page) == "finished"


def test_the_time_is_divided_into_its_parts(confused, baseline):
    run, page, _, _ = confused
    shares = {row[0]: number(row[2]) for row in page["chores"].rows()[1:]}
    assert sum(shares.values()) == pytest.approx(1, abs=0.005)
    assert {"Loading the data", "Exchanging between ranks", "Validating", "Saving"} < shares.keys()
    assert "Exchanging" not in read_page(baseline.path)["chores"].text

    # Both clocks run round the same steps, the journal's outside that of the metrics.
    lines = (run.path / "report.journal.jsonl").read_text().splitlines()
    noted = sum(
        json.loads(line).get(key, 0) for line in lines for key in ("computing", "exchanging")
    )
    assert noted >= sum(40 / speed for speed in run.series("epoch", "images_per_second"))


def test_it_is_written_again_alike_without_the_data(covey, train, tmp_path):
    data = write_hdf5(tmp_path / "gone.h5", standard_splits())
    report = train(data=data, epochs=1).path / "report.html"
    before = report.read_bytes()
    data.unlink()
    report.unlink()
    assert covey("report", "run/", json=True, ranks=2).json == {"out": "run/report.html"}
    assert report.read_bytes() == before


def test_an_unfinished_run_and_then_the_finished_one(covey, train, tmp_path):
    content = noise(60, 3)
    data = write_hdf5(tmp_path / "own.h5", content)
    model = shutil.copy(LINEAR, tmp_path)
    options = {"data": data, "model": model, "val_fraction": 0.4, "log_every": None}
    run = train(stop_at_step=7, status=STOPPED, **options)
    page = read_page(run.path)
    assert (status_of(page), page.terms()["Epochs"]) == ("unfinished", "1 of 4")
    assert "weights of step 5" in page["classes"].text
    rates = [0.01 * (1 + math.cos(math.pi * step / 20)) for step in range(7)]
    assert page.chart("Learning rate").curve("")[:, 1] == pytest.approx(rates, abs=4e-5)

    write_hdf5(data, noise(60, 3, seed=9))
    assert "no longer holds" in covey("report", "run").stderr
    stale = read_page(run.path)
    assert counts_in(stale) == counts_in(page)
    assert "own.h5 no longer holds" in stale.text

    write_hdf5(data, content)
    (tmp_path / "linear.toml").unlink()
    covey("report", "run", ranks=2)
    page = read_page(run.path)
    assert "24 held-out images, as scored by the weights of step 7" in page["classes"].text
    for figure in page["mistakes"].all("figure"):
        assert np.array_equal(figure.pixels(), content.images[index_of(figure)])

    page = read_page(train(**options | {"model": LINEAR}).path)
    assert status_of(page) == "finished"
    assert [row[1] for row in page["launches"].rows()[1:]] == ["0", "7"]


def test_raised_epochs_leave_the_earlier_rates_as_they_were(train):
    train(epochs=1)
    run = train(epochs=2)
    drawn = read_page(run.path).chart("Learning rate").curve("")[:, 1]
    assert drawn == pytest.approx(run.series("step", "lr"), abs=4e-5)


def test_a_released_run_with_and_without_its_data(covey, tmp_path):
    shutil.copytree(FIXTURES / "formats" / "version-1", tmp_path, dirs_exist_ok=True)
    covey("report", "run", out="with.html")
    page = read_page(tmp_path / "with.html")
    score = covey("eval", "run", data="data.h5", json=True).json
    assert np.trace(counts_in(page)) == round(13 * score["accuracy"])
    assert page.terms()["Validation loss"] == "1.0644"

    (tmp_path / "data.h5").unlink()
    covey("report", "run")
    page = read_page(tmp_path / "run")
    assert "left out" in page["classes"].text
    assert "data.h5" in page["classes"].text
    assert len(page.chart("Loss").curve("batches")) == 3


def test_the_stored_files_of_a_report_stay_readable(covey, tmp_path):
    covey("report", FIXTURES / "reports" / "version-1", out="old.html")
    page = read_page(tmp_path / "old.html")
    assert counts_in(page) == [[0, 5, 0], [0, 4, 0], [0, 4, 0]]
    assert page["mistakes"].all("figure")[0].pixels().shape == (8, 10)
    assert len(page["launches"].rows()) == 3
    assert page.terms()["Time"] == "2.3s"


@pytest.mark.parametrize(
    ("task", "pictures"),
    [
        ("binary", "ROC curves"),
        ("labels", "ROC curves"),
        ("value", "Predicted against true"),
        ("masks", "Sample 0"),
        ("maps", "Sample 0"),
    ],
)
def test_those_of_version_2_do_too(covey, tmp_path, task, pictures):
    covey("report", FIXTURES / "reports" / "version-2" / task, out="old.html")
    text = read_page(tmp_path / "old.html").text
    assert "23 val images, as scored by" in text
    assert pictures in text


def test_those_of_version_3_keep_their_scales_and_gaps(covey, tmp_path):
    covey("report", FIXTURES / "reports" / "version-3", out="old.html")
    examples = read_page(tmp_path / "old.html")["examples"]
    assert [figure.text for figure in examples.all("figure")[:4]] == [
        "input",
        "target",
        "prediction",
        "error",
    ]
    assert [end.text for end in examples.all("span")[:2]] == ["0", "3"]
    assert "no target" in examples.text


def test_without_validation_data_other_data_can_be_scored(covey, train, data, tmp_path):
    run = train(data=write_hdf5(tmp_path / "train.h5", samples(34, seed=1)), epochs=1)
    page = read_page(run.path)
    assert "no validation data" in page["classes"].text
    assert "Validation accuracy" not in page.terms()
    assert len(page.chart("Accuracy").all("polyline")[0].attributes["points"].split()) == 1

    covey("report", "run", data=data, split="test")
    predictions = predicted(covey, "run", data).argmax(1)
    expected = confusion_of(standard_splits()["test"].labels, predictions, 3)
    assert counts_in(read_page(run.path)) == expected.tolist()


def test_a_diverged_run_says_so(covey, train):
    run = train(model=LINEAR, lr=1e30, ranks=2, status=1)
    assert run.result.error.strip() in read_page(run.path).text
    covey("report", "run")
    page = read_page(run.path)
    assert status_of(page) == "diverged"
    assert "left out" in page["classes"].text


@pytest.mark.parametrize("channels", [1, 2, 5])
def test_other_images_are_shown_small_and_grey(train, tmp_path, channels):
    ramp = np.linspace(-1, 1, 160, dtype=np.float32)[:, None, None] * np.ones((1, 40, channels))
    content = Samples(np.stack([ramp, ramp]), np.array([0, 1]))
    data = write_hdf5(tmp_path / "ramps.h5", {"train": content, "test": content})
    (figure,) = read_page(train(data=data, model=LINEAR, epochs=1, lr=1e-4).path).all("figure")
    expected = np.linspace(0, 255, 160).reshape(80, 2).mean(1)[:, None] * np.ones(20)
    assert figure.pixels() == pytest.approx(expected, abs=0.51)


def test_a_thousand_classes_and_many_steps_stay_small(covey, train, tmp_path):
    test = noise(3000, 1000)
    names = [f"class {i}" for i in range(1000)]
    data = write_hdf5(tmp_path / "many.h5", {"train": noise(16, 1000), "test": test}, names)
    run = train(data=data, model=LINEAR, epochs=1)
    with (run.path / "metrics.jsonl").open("a") as metrics:
        for step in range(3, 50_000):
            event = {"event": "step", "step": step, "loss": 2 - step / 50_000, "lr": 0.1}
            print(json.dumps(event), file=metrics)
    covey("report", "run")
    assert (run.path / "report.html").stat().st_size < 250_000

    page = read_page(run.path)
    steps, losses = page.chart("Loss").curve("batches")[1:].T
    assert losses == pytest.approx(2 - steps / 50_000, abs=0.01)
    matrix = confusion_of(test.labels, predicted(covey, "run", data).argmax(1), 1000)
    shown = [names.index(name) for name in page["confusion"].rows()[0][1:-1]]
    part = matrix[np.ix_(shown, shown)]
    assert counts_in(page) == np.c_[part, matrix[shown].sum(1) - part.sum(1)].tolist()
    assert part[0, 1] == (matrix - np.diag(matrix.diagonal())).max()
    assert len(page["more-class-scores"].rows()) == 1001


def test_a_report_that_cannot_be_written_costs_nothing_else(covey, train, baseline, tmp_path):
    report = tmp_path / "run" / "report.html"
    report.parent.mkdir()
    report.write_text("mine")
    run = train(ranks=2, overwrite=True)
    assert "warning: no report was written" in run.result.stderr
    assert_close(run.weights, baseline.weights)
    assert "report.html" in covey("report", "run", status=2).error
    assert report.read_text() == "mine"

    report.unlink()
    assert "already finished" in train().result.stdout
    assert counts_in(read_page(report)) == counts_in(read_page(baseline.path))


def test_a_run_that_ends_without_its_report_gets_it_from_the_same_command(train, data, tmp_path):
    """A folder in the way of the scores ends the launch where a kill might: after model.h5."""
    first = tmp_path / "first.h5"
    shutil.copy(data, first)
    scores = train(data=first, stop_at_step=3, status=STOPPED).path / "report.scores.json"
    scores.mkdir()
    assert "no report was written" in train(data=first).result.stderr
    scores.rmdir()

    page = read_page(train(data=first.rename(tmp_path / "moved.h5"), ranks=2).path)
    assert status_of(page) == "finished"
    assert np.sum(counts_in(page)) == 13


def test_overwrite_clears_the_old_report_and_events(train, tmp_path):
    folder = train(epochs=1).path
    theirs = folder / "events.out.tfevents.1700000000.host"
    theirs.write_text("theirs")
    page = read_page(train(overwrite=True, stop_at_step=2, status=STOPPED).path)
    assert "no epoch has been scored" in page["classes"].text
    assert len(page["launches"].rows()) == 2
    assert len(list(folder.glob("events.*.covey"))) == 1
    assert theirs.read_text() == "theirs"

    for name in ("run.toml", "metrics.jsonl", "checkpoints/step-2.h5"):
        (tmp_path / "run" / name).unlink()
    assert status_of(read_page(train(epochs=1).path)) == "finished"


def test_what_is_not_a_run_is_refused(covey, baseline, tmp_path):
    (tmp_path / "empty").mkdir()
    assert "run.toml" in covey("report", "empty", status=2, ranks=2).error
    assert "not a run folder" in covey("report", baseline.path / "model.h5", status=2).error
    assert "--data" in covey("report", baseline.path, split="train", status=2).error
