"""Where a graph's nodes and edges go in its picture, and its attempts on its timeline."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import count

from skillratchet.graphs.state import Attempt
from skillratchet.graphs.status import GraphRun, NodeStatus
from skillratchet.report.charts import Scale, time_scale

WIDTH, HEIGHT, _ACROSS, _DOWN, _MARGIN, _LANE = 210, 48, 234, 90, 12, 12
MOST_DRAWN = 150


@dataclass(frozen=True)
class Box:
    node: NodeStatus
    x: int
    y: int


@dataclass(frozen=True)
class Arrow:
    """`path` is SVG's. `taken` counts the steps back on a fail edge."""

    path: str
    back: bool = False
    taken: int = 0
    x: int = 0
    y: int = 0


@dataclass(frozen=True)
class Picture:
    width: int
    height: int
    boxes: list[Box]
    arrows: list[Arrow]


def pictures(run: GraphRun) -> list[Picture]:
    """The graph with its branches side by side, and if it has any, in one column too."""
    nodes = [node for node in run.nodes.values() if node.action != "graph"]
    if len(nodes) > MOST_DRAWN:
        return []
    depth, rows = dict[str, int](), defaultdict[int, list[NodeStatus]](list)
    for node in nodes:
        rows[level := depth.setdefault(node.id, 0)].append(node)
        depth |= {later: max(depth.get(later, 0), level + 1) for later in node.after}
    wide = [rows[level] for level in sorted(rows)]
    column = [[node] for row in wide for node in row]
    return [_picture(run, each) for each in ([wide] if wide == column else [wide, column])]


def _picture(run: GraphRun, rows: list[list[NodeStatus]]) -> Picture:
    """From top to bottom. Edges that skip a row have lanes on the left, and fail edges right."""
    depth = {node.id: level for level, row in enumerate(rows) for node in row}
    nodes, widest = [node for row in rows for node in row], max(map(len, rows))
    skips = [(n.id, later) for n in nodes for later in n.after if depth[later] > depth[n.id] + 1]
    left_lanes, right_lanes = (
        _lanes(skips, depth),
        _lanes([(n.id, n.back) for n in nodes if n.back], depth),
    )
    left = _MARGIN + _LANE * len(set(left_lanes.values())) + _LANE * bool(skips)
    right = left + widest * _ACROSS
    boxes = {
        node.id: Box(
            node, left + (2 * n + widest - len(row)) * _ACROSS // 2, _MARGIN + level * _DOWN
        )
        for level, row in enumerate(rows)
        for n, node in enumerate(row)
    }
    taken = {loop.source: loop.count for loop in run.loops if loop.outcome == "stepped_back"}
    arrows = []
    for name, box in boxes.items():
        for later in box.node.after:
            if (name, later) in skips:
                arrows.append(_around(box, boxes[later], left - _LANE * (left_lanes[later] + 1)))
            else:
                arrows.append(_forward(box, boxes[later]))
        if back := box.node.back:
            lane, is_outer = right + _LANE * right_lanes[back], rows[depth[back]][-1].id == back
            arrows.append(_back(box, boxes[back], lane, is_outer, taken.get(name, 0)))
    width = right + _LANE * len(set(right_lanes.values())) + _MARGIN
    height = 2 * _MARGIN + HEIGHT + (len(rows) - 1) * _DOWN
    return Picture(width, height, list(boxes.values()), sorted(arrows, key=lambda each: each.taken))


def _lanes(edges: list[tuple[str, str]], depth: dict[str, int]) -> dict[str, int]:
    """By target, from the inside out. Edges to two targets share one only if they never meet."""
    spans = defaultdict[str, set[int]](set)
    for source, target in edges:
        top, bottom = sorted((depth[source], depth[target]))
        spans[target].update(range(top, bottom + 1))
    used, lanes = defaultdict[int, set[int]](set), {}
    for target in sorted(spans, key=lambda each: len(spans[each])):
        lanes[target] = next(lane for lane in count() if not used[lane] & spans[target])
        used[lanes[target]] |= spans[target]
    return lanes


def _forward(source: Box, target: Box) -> Arrow:
    x1, y1, x2, y2 = source.x + WIDTH // 2, source.y + HEIGHT, target.x + WIDTH // 2, target.y
    return Arrow(f"M{x1},{y1} C{x1},{y1 + 20} {x2},{y2 - 24} {x2},{y2 - 2}")


def _around(source: Box, target: Box, lane: int) -> Arrow:
    """Like a fail edge, it crosses only in the gaps between rows."""
    out = f"M{source.x + 20},{source.y + HEIGHT} v8 H{lane}"
    return Arrow(f"{out} V{target.y - 16} H{target.x + 36} V{target.y - 2}")


def _back(source: Box, target: Box, lane: int, is_outer: bool, taken: int) -> Arrow:
    """A target that has a node to its right is reached from below."""
    x, y, side = source.x + WIDTH - 20, source.y - 8, target.x + WIDTH
    end = f"V{target.y + HEIGHT // 2} H{side + 2}"
    if not is_outer:
        end = f"V{target.y + HEIGHT + 14} H{side - 36} v-12"
    return Arrow(f"M{x},{source.y} V{y} H{lane} {end}", True, taken, x + 6, y - 3)


@dataclass(frozen=True)
class Timeline:
    """Each node's attempts, with their start and end in seconds of running time."""

    scale: Scale
    lanes: dict[str, list[tuple[Attempt, float, float]]]


def timeline(run: GraphRun, most: int) -> Timeline:
    """Of the last attempts. Pauses are left out, or a night before a retry would fill it all."""
    attempts = sorted(run.attempts[-most:], key=lambda each: each.started)
    origin = reached = attempts[0].started
    last = max(each.ended or each.started for each in attempts)
    lanes = defaultdict(list)
    for each in attempts:
        origin += max(each.started - reached, 0)
        ended = each.ended or last + 0.1 * (last - origin or 1)
        reached = max(reached, ended)
        lanes[each.node].append((each, each.started - origin, ended - origin))
    return Timeline(time_scale(reached - origin), dict(lanes))
