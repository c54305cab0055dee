"""Each kind of report, in a real browser at a laptop's and a phone's width."""

import html
import json
import re
import shutil

import pytest

from harness import lacking
from harness.launch import Job
from harness.plans import write_plan
from harness.recipe import MODELS
from harness.tasks import write_task

WIDTHS = (1280, 375)
# Loads each report into a frame, which is narrower than the browser lets a window be.
INSPECTOR = """<body><script>
const inspect = (frame) => {
  const page = frame.contentDocument, all = (selector) => [...page.querySelectorAll(selector)];
  const shown = (element) => element.getBoundingClientRect();
  return {
    page: frame.getAttribute("src"), width: frame.width,
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    charts: all("svg").filter((chart) => shown(chart).width > 100).length,
    broken_images: all("img").filter((image) => !image.naturalWidth).length,
    smallest_text: Math.min(...all("svg text, td, p").map((text) => shown(text).height || 99)),
  };
};
onload = () => document.body.replaceChildren(
  JSON.stringify([...document.querySelectorAll("iframe")].map(inspect)));
</script>"""


@pytest.fixture
def reports(covey, train, baseline, tmp_path):
    shutil.copytree(baseline.path, tmp_path / "classes")
    quick = {"epochs": 2, "augment": None, "lr": 0.0001}
    for task, model in (("labels", "mlp"), ("values", "mlp"), ("masks", MODELS / "per-pixel.toml")):
        data = write_task(tmp_path / f"{task}.h5", task, (8, 10))
        train(task, data=data, model=model, **quick)
    covey("crossval", folds=2, out="folds", **train.options | quick)
    runs = {"a-run-with-a-rather-long-name": {"grid": {"lr": [0.01, 1e30], "seed": [1, 2]}}}
    covey(
        "sweep",
        write_plan(tmp_path / "plan.toml", train.options | {"epochs": 2}, runs),
        out="sweep",
    )
    return [
        f"{name}/report.html" for name in ("classes", "labels", "values", "masks", "folds", "sweep")
    ]


def test_every_report_fits_and_can_be_read(covey, reports, tmp_path):
    if not shutil.which("chromium"):
        lacking("chromium is not installed")
    frames = [
        f'<iframe src="{page}" width="{width}"></iframe>' for page in reports for width in WIDTHS
    ]
    (tmp_path / "inspector.html").write_text(INSPECTOR + "".join(frames))
    browser = ["chromium", "--headless", "--no-sandbox", "--allow-file-access-from-files"]
    browser += ["--host-resolver-rules=MAP * ~NOTFOUND", "--disable-background-networking"]
    browser += ["--user-data-dir=profile", "--dump-dom", (tmp_path / "inspector.html").as_uri()]
    with Job(browser, tmp_path, covey.env | {"HOME": str(tmp_path)}) as job:
        findings = json.loads(html.unescape(re.search(r"<body>(.*)</body>", job.wait().stdout)[1]))

    assert len(findings) == len(frames)
    for found in findings:
        assert (found["overflow"], found["broken_images"]) == (0, 0), found
        assert found["charts"] > 0, found
        assert found["smallest_text"] >= 9, found
