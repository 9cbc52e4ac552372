"""A lineage graph as SVG, in columns from sources to models."""

from collections import Counter
from graphlib import TopologicalSorter

from lake_core.catalog.versions import WITHDRAWN
from lake_core.lineage.graph import Graph
from lake_core.reports import svg

Node = tuple[str, str]  # its kind and its name

_WIDTH, _HEIGHT, _ACROSS, _DOWN = 170, 44, 240, 58
_MOST_IN_COLUMN = 20
_FILLS = {"source": "#eef6ee", "version": "#e9effc", "model": "#fdf1e7"}


def draw_graph(graph: Graph, subject: str) -> str:
    """With the version `subject` outlined."""
    above = _edges(graph)
    columns: dict[Node, int] = {}
    for node in TopologicalSorter(above).static_order():
        columns[node] = max((columns[parent] + 1 for parent in above[node]), default=0)
    sizes, placed = Counter(columns.values()), Counter[int]()
    rows = min(max(sizes.values(), default=1), _MOST_IN_COLUMN)
    places = {}
    for node in sorted(columns, key=lambda node: (node != ("version", subject), node)):
        column = columns[node]
        if (row := placed[column]) < _MOST_IN_COLUMN:
            places[node] = 2 + column * _ACROSS, 2 + (row + max(0, rows - sizes[column]) / 2) * _DOWN
        placed[column] += 1
    shapes = [_edge(places[up], places[node]) for node in places for up in above[node] if up in places]
    for node, (x, y) in places.items():
        shapes += _node(graph, node, x, y, node == ("version", subject))
    more = {column: size - rows for column, size in sizes.items() if size > rows}
    shapes += [
        svg.text(14 + c * _ACROSS, rows * _DOWN + 6, f"and {n:,} more", colour=svg.GREY) for c, n in more.items()
    ]
    width = max(sizes, default=0) * _ACROSS + _WIDTH + 4
    return svg.picture(width, rows * _DOWN + 14, "Lineage", shapes)


def _edges(graph: Graph) -> dict[Node, list[Node]]:
    above = {("source", name): [("source", n.parent)] if n.parent else [] for name, n in graph.sources.items()}
    for name, version in graph.versions.items():
        above["version", name] = [("source", one) for one in version.terms["source"]]
        above["version", name] += [("version", one) for one in version.terms["part"]]
    for name, model in graph.models.items():
        above["model", name] = [("version", one) for one in model.versions] + [("model", one) for one in model.parents]
    return above


def _edge(start: tuple[int, float], end: tuple[int, float]) -> str:
    x0, y0, x1, y1 = start[0] + _WIDTH, start[1] + _HEIGHT / 2, end[0], end[1] + _HEIGHT / 2
    # An edge that passes a column bends, so as not to seem to end at a node there.
    bend = _DOWN * 0.7 * (x1 - x0 > _ACROSS and abs(y1 - y0) < _HEIGHT)
    return (
        f'<path d="M{x0} {y0}C{x0 + 40} {y0 + bend} {x1 - 40} {y1 + bend} {x1 - 5} {y1}" fill="none" stroke="#98a2b3" '
        f'stroke-width="1.5"/><path d="M{x1} {y1}l-8 -4v8z" fill="#98a2b3"/>'
    )


def _node(graph: Graph, node: Node, x: float, y: float, outlined: bool) -> list[str]:
    kind, name = node
    label, fill = kind, _FILLS[kind]
    if kind == "version" and graph.versions[name].status == WITHDRAWN:
        label, fill = "version, withdrawn", "#fdeceb"
    outline = f'rx="8" stroke="{svg.BLUE}" stroke-width="2"' if outlined else 'rx="8" stroke="#d0d5dd"'
    return [
        svg.box(x, y, _WIDTH, _HEIGHT, fill, outline),
        svg.text(x + 12, y + 18, label, colour=svg.GREY),
        f'<g font-weight="600" font-size="13">{svg.text(x + 12, y + 34, name, most=19)}</g>',
    ]
