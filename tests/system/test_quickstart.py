"""The job of jobs/quickstart.sh learns real images."""

import re

from harness import ROOT


def test_the_quick_start_reaches_87_percent(covey):
    script = (ROOT / "jobs" / "quickstart.sh").read_text()
    recipe = re.search(r"^recipe=\((.*)\)$", script, re.MULTILINE)[1].split()
    sample = ROOT / "data" / "fashion-mnist-sample.h5"
    covey("train", *recipe, data=sample, out="run", ranks=2, deadline=300)
    score = covey("eval", "run", data=sample, json=True).json
    assert score["samples"] == 1000
    assert score["accuracy"] >= 0.87
