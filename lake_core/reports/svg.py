"""Small plots as SVG. They need no script, font or style sheet, so they show in a page and in Dagster alike."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from html import escape

import numpy as np

BLUE, ORANGE, GREY, INK = "#3b6fd4", "#e8833a", "#667085", "#1d2433"
_PALE = "#e4e7ec"
_WIDTH, _ROW = 320, 32  # a phone shows this width as it is
_LEFT, _TOP, _BOTTOM, _HEIGHT = 42, 10, 130, 172
_LETTERS = 48  # that fit the width
_MOST_BARS = 12


def picture(width: float, height: float, title: str, shapes: Iterable[str]) -> str:
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:g}" height="{height:g}" viewBox="0 0 {width:g} '
        f'{height:g}" role="img" aria-label="{_safe(title)}" font-family="system-ui, sans-serif" font-size="12">'
        f'<rect width="100%" height="100%" fill="#fff"/>{"".join(shapes)}</svg>'
    )


def text(x: float, y: float, words: str, anchor: str = "start", colour: str = INK, most: int = 80) -> str:
    shown = (
        words if len(words) <= most else words[: most // 2 - 1] + "…" + words[-(most // 2) :]
    )  # names differ at either end
    whole = f"<title>{_safe(words)}</title>" if shown != words else ""
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" fill="{colour}">{whole}{_safe(shown)}</text>'


def box(x: float, y: float, width: float, height: float, colour: str, more: str = 'rx="2"') -> str:
    return f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}" fill="{colour}" {more}/>'


def short(number: float) -> str:
    for limit, unit in ((1e12, "T"), (1e9, "B"), (1e6, "M"), (1e3, "k")):
        if abs(number) >= limit * 0.9995:
            return f"{number / limit:.3g}{unit}"
    return f"{number:.3g}"


def bars(title: str, rows: Sequence[tuple[str, float, float, str]], colour: str = BLUE) -> str:
    """A row is a label, a length, a further length in orange, and a note."""
    scale, shapes = _WIDTH / (max((kept + lost for _, kept, lost, _ in rows), default=0) or 1), []
    for at, (label, kept, lost, note) in enumerate(rows):
        y, middle = at * _ROW, kept and max(1.5, kept * scale)
        shapes += [text(0, y + 13, label, most=_LETTERS - len(note)), text(_WIDTH, y + 13, note, "end", GREY)]
        shapes += [box(0, y + 18, middle, 9, colour), box(middle, y + 18, lost and max(1.5, lost * scale), 9, ORANGE)]
    return picture(_WIDTH, len(rows) * _ROW, title, shapes)


def counts(title: str, values: Mapping[str, int], colour: str = BLUE, total: int | None = None) -> str:
    """The largest first, each with its share of `total`, and the smallest as one."""
    ranked, total = sorted(values.items(), key=lambda item: (-item[1], item[0])), total or sum(values.values()) or 1
    if len(ranked) > _MOST_BARS:
        rest = ranked[_MOST_BARS - 1 :]
        ranked[_MOST_BARS - 1 :] = [(f"{len(rest):,} others", sum(count for _, count in rest))]
    return bars(title, [(name, count, 0, f"{count:,} · {count / total:.1%}") for name, count in ranked], colour)


def histogram(
    title: str,
    edges: Sequence[float],
    heights: Sequence[int],
    unit: str,
    beyond: Sequence[int] = (),
    marks: Sequence[tuple[str, float]] = (),
) -> str:
    """Bins are drawn equally wide, so edges that double make a logarithmic axis. `beyond` of each height is orange."""
    half = _round_step(max(2, *heights) / 2)
    top, each = 2 * half, (_WIDTH - _LEFT - 24) / len(heights)
    shapes = _axes(unit, lambda share: short(share * top))
    for colour, own in ((BLUE, heights), (ORANGE, beyond)):
        for at, height in enumerate(own):
            tall = height and max(1.0, height / top * (_BOTTOM - _TOP))
            shapes.append(box(_LEFT + at * each + 0.5, _BOTTOM - tall, each - 1, tall, colour, ""))
    for tick in _ticks(edges):
        x = _LEFT + each * float(np.interp(tick, edges, range(len(edges))))
        shapes += [box(x, _BOTTOM, 1, 4, GREY, ""), text(x, _BOTTOM + 16, short(tick), "middle", GREY)]
    places = [_LEFT + each * float(np.interp(value, edges, range(len(edges)))) for _, value in marks]
    shapes += [f'<path d="M{x:.1f} {_TOP}V{_BOTTOM}" stroke="{INK}" stroke-dasharray="4 3"/>' for x in places]
    for at, ((label, _), x) in enumerate(zip(marks, places, strict=True)):
        side, anchor = (4, "start") if x < _WIDTH / 2 else (-4, "end")
        halo = '<g stroke="#fff" stroke-width="3" paint-order="stroke">'
        shapes.append(f"{halo}{text(x + side, _TOP + 12 + 15 * at, label, anchor)}</g>")
    return picture(_WIDTH, _HEIGHT, title, shapes)


def _round_step(least: float) -> float:
    """The smallest of 1, 2 and 5 times a power of ten that reaches it."""
    power = 10.0 ** np.floor(np.log10(least))
    return float(next(step * power for step in (1, 2, 5, 10) if step * power >= least * 0.9999))


def _ticks(edges: Sequence[float]) -> list[float]:
    """Round numbers, far enough apart for their labels."""
    low, high = edges[0], edges[-1]
    if np.isclose(edges[1] - low, high - edges[-2]):
        step = _round_step((high - low) / 6)
        return [number * step + 0.0 for number in range(int(np.ceil(low / step - 1e-9)), int(high / step + 1e-9) + 1)]
    chosen: dict[float, float] = {}  # by place, from 0 to 1
    for tick in (0, *(first * 10.0**power for first in (1, 5, 2) for power in range(16))):
        place = float(np.interp(tick, edges, np.linspace(0, 1, len(edges))))
        if low <= tick <= high and all(abs(place - other) > 0.11 for other in chosen):
            chosen[place] = tick
    return sorted(chosen.values())


def curves(title: str, lines: Sequence[tuple[str, float, Callable[[float], float]]], unit: str) -> str:
    """Functions from [0, 1] to [0, 1], each with a label and a place to mark."""
    width, height = _WIDTH - _LEFT - 24, _BOTTOM - _TOP
    shapes = _axes(unit, lambda share: f"{share:.0%}")
    shapes += [text(_LEFT + width * n / 5, _BOTTOM + 16, f"{n / 5:g}", "middle", GREY) for n in range(6)]
    for at, ((label, mark, function), colour) in enumerate(zip(lines, (BLUE, ORANGE, GREY, INK), strict=False)):
        points = " ".join(
            f"{_LEFT + width * n / 100:.1f},{_BOTTOM - height * function(n / 100):.1f}" for n in range(101)
        )
        shapes += [
            f'<path d="M{_LEFT + width * mark:.1f} {_TOP}V{_BOTTOM}" stroke="{colour}" stroke-dasharray="4 4"/>',
            f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="2.5"/>',
            text(_LEFT + 8, _TOP + 18 + 16 * at, label, colour=colour),
        ]
    return picture(_WIDTH, _HEIGHT, title, shapes)


def _axes(unit: str, label: Callable[[float], str]) -> list[str]:
    shapes = [text((_WIDTH + _LEFT - 24) / 2, _HEIGHT - 6, unit, "middle", GREY)]
    for share in (0, 0.5, 1):
        y = _BOTTOM - share * (_BOTTOM - _TOP)
        shapes += [box(_LEFT, y, _WIDTH - _LEFT - 24, 1, _PALE, ""), text(_LEFT - 6, y + 4, label(share), "end", GREY)]
    return shapes


def _safe(words: str) -> str:
    return escape("".join(character if character.isprintable() else " " for character in words))
