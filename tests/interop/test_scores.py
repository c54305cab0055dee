"""Covey's scores are those that scikit-learn gives for its predictions, on any number of ranks."""

import h5py
import numpy as np
import pytest
from sklearn import metrics

from harness.tasks import MASK_LABELS, options_for, write_task


def of_classes(y, probabilities):
    said = probabilities.argmax(1)
    ranked = probabilities[:, 1] if probabilities.shape[1] == 2 else probabilities
    return {
        "loss": metrics.log_loss(y, probabilities),
        "accuracy": metrics.accuracy_score(y, said),
        "balanced_accuracy": metrics.balanced_accuracy_score(y, said),
        "f1": metrics.f1_score(y, said, average="macro"),
        "auc": metrics.roc_auc_score(y, ranked, multi_class="ovr"),
    }, {"recall": metrics.recall_score(y, said, average=None)}


def of_labels(y, probabilities):
    said = probabilities > 0.5
    return {
        "loss": metrics.log_loss(y.ravel(), probabilities.ravel()),
        "accuracy": metrics.accuracy_score(y.ravel(), said.ravel()),
        "f1": metrics.f1_score(y, said, average="macro", zero_division=0),
        "auc": metrics.roc_auc_score(y, probabilities),
        "average_precision": metrics.average_precision_score(y, probabilities),
    }, {"auc": metrics.roc_auc_score(y, probabilities, average=None)}


def of_values(y, values):
    y, values = (array.reshape(-1, values.shape[-1]) for array in (y, values))
    return {
        "mae": metrics.mean_absolute_error(y, values),
        "rmse": metrics.root_mean_squared_error(y, values),
        "r2": metrics.r2_score(y, values),
    }, {"r2": metrics.r2_score(y, values, multioutput="raw_values")}


def of_maps(y, values):
    scores, per_class = of_values(y, values)
    return scores | {"psnr": 10 * np.log10(np.ptp(y) ** 2 / np.mean((y - values) ** 2))}, per_class


def of_masks(y, masks):
    y, masks = y.ravel(), masks.ravel()
    return {
        "accuracy": metrics.accuracy_score(y, masks),
        "iou": metrics.jaccard_score(y, masks, average="macro"),
        "dice": metrics.f1_score(y, masks, average="macro"),
        "foreground_iou": metrics.jaccard_score(y, masks, labels=MASK_LABELS[1:], average="macro"),
        "foreground_dice": metrics.f1_score(y, masks, labels=MASK_LABELS[1:], average="macro"),
    }, {"dice": metrics.f1_score(y, masks, average=None)}


TASKS = {
    "classes": ("probabilities", of_classes),
    "binary": ("probabilities", of_classes),
    "labels": ("probabilities", of_labels),
    "value": ("values", of_values),
    "values": ("values", of_values),
    "maps": ("values", of_maps),
    "masks": ("masks", of_masks),
}


@pytest.mark.parametrize("task", TASKS)
def test_scores(covey, train, task):
    data = write_task(covey.cwd / "data.h5", task)
    with h5py.File(data, "r+") as file:  # equal inputs give ties, within and between classes
        file["val/images"][:6] = file["val/images"][6]
        targets = file["val/labels"][()]
    last_epoch = train(data=data, **options_for(task)).events("epoch")[-1]
    covey("predict", "run", data=data, out="predictions.h5", batch_size=1)
    name, reference = TASKS[task]
    with h5py.File(covey.cwd / "predictions.h5") as file:
        expected, per_class = reference(targets, file[name][()])

    scores = covey("eval", "run", data=data, batch_size=1, json=True).json
    assert covey("eval", "run", data=data, batch_size=3, ranks=3, json=True).json == scores
    given = {key for key, value in scores.items() if value is not None}
    assert given == {"loss", "samples", "per_class", *expected}
    assert {key: scores[key] for key in expected} == pytest.approx(expected, rel=1e-4)
    assert {key: last_epoch[f"val_{key}"] for key in expected} == pytest.approx(expected, rel=1e-2)
    for key, values in per_class.items():
        np.testing.assert_allclose([one[key] for one in scores["per_class"]], values, rtol=1e-3)
