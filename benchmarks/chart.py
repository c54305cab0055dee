"""Draws Covey's speed on each network, as a multiple of the fastest peer's, in SVG."""

from statistics import median

from tables import COMPARISONS, Rounds, ratios

WIDTH, LEFT, LONGEST, BAR, LINE, TOP = 640, 130, 450, 12, 32, 76
COLOURS = ("#7fb0dc", "#e8b25f")


def bar(found: list[float], scale: float, y: int, colour: str) -> str:
    least, middle, most = (round(scale * pick(found)) for pick in (min, median, max))
    return (
        f'<rect x="{LEFT}" y="{y}" width="{middle}" height="{BAR}" fill="{colour}"/>'
        f'<path d="M{LEFT + least} {y + BAR // 2}H{LEFT + most}" stroke="#222"/>'
        f'<text x="{LEFT + most + 6}" y="{y + 10}" font-size="11">{median(found):.1f}</text>'
    )


def chart(results: dict[str, Rounds]) -> str:
    rows = {
        name: [ratios(rounds, counts) or [0] for counts in COMPARISONS.values()]
        for name, rounds in results.items()
    }
    scale = LONGEST / max(1, *(max(found) for pair in rows.values() for found in pair))
    bottom = TOP + LINE * len(rows)
    parts = []
    for i, (title, colour) in enumerate(zip(COMPARISONS, COLOURS, strict=True)):
        x = LEFT + 150 * i
        parts += [
            f'<rect x="{x}" y="34" width="{BAR}" height="{BAR}" fill="{colour}"/>',
            f'<text x="{x + BAR + 6}" y="45">{title}</text>',
        ]
    for i, (network, pair) in enumerate(sorted(rows.items(), key=lambda row: -median(row[1][0]))):
        y = TOP + LINE * i
        parts += [f'<text x="{LEFT - 8}" y="{y + BAR + 4}" text-anchor="end">{network}</text>']
        parts += [bar(pair[k], scale, y + (BAR + 1) * k, COLOURS[k]) for k in range(len(pair))]
    peer = LEFT + round(scale)
    return "\n".join(
        [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{bottom + LINE}" '
            'font-family="sans-serif" font-size="13" fill="#222">',
            '<rect width="100%" height="100%" fill="white"/>',
            '<text x="16" y="22" font-weight="bold">'
            "Training speed, as a multiple of the fastest peer's</text>",
            *parts,
            f'<path d="M{peer} {TOP - 8}V{bottom}" stroke="#c0502a" stroke-dasharray="4 3"/>',
            f'<text x="{peer}" y="{TOP - 12}" text-anchor="middle" fill="#c0502a">the peer</text>',
            f'<text x="{LEFT}" y="{bottom + 14}">Bars are medians, and lines are ranges.</text>',
            "</svg>\n",
        ]
    )
