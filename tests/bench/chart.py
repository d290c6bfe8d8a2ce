"""One bar for each ratio, as SVG."""

import math
from html import escape

LEFT, WIDTH, ROW = 230, 460, 24


def draw(ratios):
    most = math.ceil(max(ratios.values()))
    step, bottom = WIDTH / most, 34 + ROW * len(ratios)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {LEFT + WIDTH + 50} {bottom + 26}" '
        'font-family="sans-serif" font-size="13" fill="#222">',
        '<rect width="100%" height="100%" fill="#fff"/>',
        f'<text x="{LEFT}" y="20" font-weight="bold">Times as fast as the fastest peer</text>',
    ]
    for tick in range(most + 1):
        x = round(LEFT + tick * step)
        parts.append(f'<path d="M{x} 30V{bottom}" stroke="{"#222" if tick == 1 else "#ddd"}"/>')
        parts.append(f'<text x="{x}" y="{bottom + 16}" text-anchor="middle">{tick}x</text>')
    for row, (label, ratio) in enumerate(ratios.items()):
        top, length = 34 + ROW * row, round(ratio * step)
        parts.append(f'<text x="{LEFT - 8}" y="{top + 13}" text-anchor="end">{escape(label)}</text>')
        parts.append(f'<rect x="{LEFT}" y="{top}" width="{length}" height="17" fill="#2f6fb0"/>')
        parts.append(f'<text x="{LEFT + length + 6}" y="{top + 13}">{ratio:.1f}x</text>')
    return "\n".join([*parts, "</svg>\n"])
