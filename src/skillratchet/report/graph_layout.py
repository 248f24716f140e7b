"""Where a graph's nodes and edges go in its picture, and its attempts on its timeline."""

from collections import defaultdict
from dataclasses import dataclass

from skillratchet.graphs.state import Attempt
from skillratchet.graphs.status import GraphRun, NodeStatus
from skillratchet.report.charts import Scale, time_scale

WIDTH, HEIGHT, _ACROSS, _DOWN, _MARGIN, _LANE = 210, 48, 234, 82, 12, 12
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


def picture(run: GraphRun) -> Picture | None:
    """From top to bottom, with each fail edge in a lane on the right."""
    nodes = [node for node in run.nodes.values() if node.action != "graph"]
    if len(nodes) > MOST_DRAWN:
        return None
    depth, rows = dict[str, int](), defaultdict[int, list[NodeStatus]](list)
    for node in nodes:
        rows[level := depth.setdefault(node.id, 0)].append(node)
        depth |= {later: max(depth.get(later, 0), level + 1) for later in node.after}
    widest = max(map(len, rows.values()))
    boxes = {
        node.id: Box(
            node, _MARGIN + (2 * n + widest - len(row)) * _ACROSS // 2, _MARGIN + level * _DOWN
        )
        for level, row in rows.items()
        for n, node in enumerate(row)
    }
    arrows = [_forward(box, boxes[later]) for box in boxes.values() for later in box.node.after]
    taken = {loop.source: loop.count for loop in run.loops if loop.outcome == "stepped_back"}
    targets = sorted({n.back for n in nodes if n.back}, key=lambda target: -depth[target])
    right = _MARGIN + widest * _ACROSS
    for box in boxes.values():
        if box.node.back:
            lane = right + _LANE * targets.index(box.node.back)
            arrows.append(_back(box, boxes[box.node.back], lane, taken.get(box.node.id, 0)))
    size = right + _LANE * len(targets) + _MARGIN, 2 * _MARGIN + HEIGHT + (len(rows) - 1) * _DOWN
    return Picture(*size, list(boxes.values()), sorted(arrows, key=lambda each: each.taken))


def _forward(source: Box, target: Box) -> Arrow:
    x1, y1, x2, y2 = source.x + WIDTH // 2, source.y + HEIGHT, target.x + WIDTH // 2, target.y
    return Arrow(f"M{x1},{y1} C{x1},{y1 + 20} {x2},{y2 - 24} {x2},{y2 - 2}")


def _back(source: Box, target: Box, lane: int, taken: int) -> Arrow:
    """It leaves from the top, so that it passes no node of its own row."""
    x, y = source.x + WIDTH - 20, source.y - 8
    end = f"V{target.y + HEIGHT // 2} H{target.x + WIDTH + 2}"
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
