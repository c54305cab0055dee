"""Draws Covey's speed on each network, as a multiple of the fastest peer's, in SVG."""

from statistics import median

from tables import RIVALS, Rounds, ratios

WIDTH, LEFT, LONGEST, BAR, LINE, TOP = 640, 130, 450, 16, 24, 56


def chart(results: dict[str, Rounds]) -> str:
    rows = {name: ratios(rounds, RIVALS["fastest peer"]) or [0] for name, rounds in results.items()}
    scale = LONGEST / max(1, *map(max, rows.values()))
    bottom = TOP + LINE * len(rows)
    parts = []
    for i, (network, found) in enumerate(sorted(rows.items(), key=lambda row: -median(row[1]))):
        y = TOP + LINE * i
        least, middle, most = (round(scale * pick(found)) for pick in (min, median, max))
        parts += [
            f'<text x="{LEFT - 8}" y="{y + 13}" text-anchor="end">{network}</text>',
            f'<rect x="{LEFT}" y="{y}" width="{middle}" height="{BAR}" fill="#7fb0dc"/>',
            f'<path d="M{LEFT + least} {y + BAR // 2}H{LEFT + most}" stroke="#222"/>',
            f'<text x="{LEFT + most + 6}" y="{y + 13}">{median(found):.1f}</text>',
        ]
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
