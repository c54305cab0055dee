"""Draws each trainer's best speed on each network as bars, in SVG."""

from settings import Setting
from tables import Rounds, median_rate, ranks_setting

WIDTH, LEFT, LONGEST, BAR, LINE = 720, 290, 330, 14, 19
NAMES = {"covey": "Covey", "pytorch": "PyTorch", "tensorflow": "TensorFlow"}
COLOURS = {"covey": "#1f6fb2", "pytorch": "#d9774b", "tensorflow": "#8a8f98"}


def contenders(rounds: Rounds) -> list[Setting]:
    """Covey with a rank a core, then each peer's fastest setting for each number of processes."""
    best: dict[tuple[str, int], Setting] = {}
    for setting in sorted(rounds, key=lambda s: median_rate(rounds[s]), reverse=True):
        if setting.trainer != "covey":
            best.setdefault((setting.trainer, setting.processes), setting)
    return [ranks_setting(rounds), *best.values()]


def label(setting: Setting) -> str:
    layout = f"{setting.threads} threads" if setting.threads > 1 else f"{setting.processes} ranks"
    return f"{NAMES[setting.trainer]}, {layout}"


def chart(results: dict[str, Rounds]) -> str:
    parts, y = [], LINE
    for network, rounds in results.items():
        rates = {setting: median_rate(rounds[setting]) for setting in contenders(rounds)}
        parts.append(f'<text x="16" y="{y + 12}" font-weight="bold">{network}</text>')
        for setting, rate in rates.items():
            length = round(LONGEST * rate / max(rates.values()))
            figure = f"{rate:,.0f}" if rate >= 100 else f"{rate:.1f}"
            parts += [
                f'<text x="{LEFT - 8}" y="{y + 12}" text-anchor="end">{label(setting)}</text>',
                f'<rect x="{LEFT}" y="{y}" width="{length}" height="{BAR}" '
                f'fill="{COLOURS[setting.trainer]}"/>',
                f'<text x="{LEFT + length + 6}" y="{y + 12}">{figure}</text>',
            ]
            y += LINE
        y += LINE
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{y + LINE}" '
            'font-family="sans-serif" font-size="13" fill="#222">',
            '<rect width="100%" height="100%" fill="white"/>',
            *parts,
            f'<text x="{LEFT}" y="{y}">images a second; each network has its own scale</text>',
            "</svg>\n",
        ]
    )
