"""CPU and storage for each step of a graph, beside LangGraph with its SQLite checkpointer.

Nodes are plain functions that give 1 KB of text. Both sides sync each step to disk, and the time
includes building the graph. LangGraph's state holds only the last text of each branch.

python -m benchmarks.graph_speed
"""

import os
import time
from itertools import count, pairwise
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Annotated, TypedDict

import skillratchet as sr
from benchmarks.results import print_table

os.environ["LANGSMITH_TRACING"] = os.environ["LANGCHAIN_TRACING_V2"] = "false"
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, StateGraph

TEXT, REPEATS = "word " * 200, 7


class Shared(TypedDict):
    text: Annotated[str, lambda old, new: new]


def shape(name, steps):
    """The nodes, and each one's predecessors."""
    nodes = [f"n{n}" for n in range(2 if name == "loop" else steps)]
    if name == "fan-out":
        return nodes, dict.fromkeys(nodes[1:-1], nodes[:1]) | {nodes[-1]: nodes[1:-1]}
    return nodes, {later: [node] for node, later in pairwise(nodes)}


def ours(name, steps, folder):
    def work(step):
        return name != "loop" or step.id == "n0" or step.attempt == steps // 2, TEXT

    nodes, before = shape(name, steps)
    edges = [sr.Edge(each, node) for node, earlier in before.items() for each in earlier]
    edges += [sr.Edge(node, earlier[0], "fail") for node, earlier in before.items()]
    graph = sr.Graph([sr.Node(node, function=work) for node in nodes], edges, max_steps_back=steps)
    run = sr.run_graph(graph, workspace=folder, quiet=True)
    assert (run.status, len(run.attempts)) == ("completed", steps)


def theirs(name, steps, folder):
    made, rounds = count(), count(1)

    def work(state):
        next(made)
        return {"text": TEXT}

    (nodes, before), builder = shape(name, steps), StateGraph(Shared)
    for node in nodes:
        builder.add_node(node, work)
    builder.add_edge(START, nodes[0])
    for node, earlier in before.items():
        builder.add_edge(earlier if len(earlier) > 1 else earlier[0], node)
    if name == "loop":
        builder.add_conditional_edges("n1", lambda _: END if next(rounds) == steps // 2 else "n0")
    config = {
        "configurable": {"thread_id": "1"},
        "recursion_limit": steps + 9,
        "max_concurrency": 32,
    }
    with SqliteSaver.from_conn_string(str(Path(folder, "checkpoints.db"))) as saver:
        builder.compile(saver).invoke({"text": ""}, config, durability="sync")
    assert next(made) == steps


def measure(engine, name, steps):
    """Milliseconds of CPU, and kilobytes, for each step."""
    with TemporaryDirectory() as folder:
        began = time.process_time()
        engine(name, steps, folder)
        seconds = time.process_time() - began
        size = sum(file.stat().st_size for file in Path(folder).rglob("*") if file.is_file())
    return 1000 * seconds / steps, size / 1000 / steps


def main():
    for engine in (ours, theirs):
        measure(engine, "chain", 10)  # imports are no part of a step
    rows = []
    for name, steps in ((name, n) for name in ("chain", "loop", "fan-out") for n in (200, 2000)):
        runs = [[measure(e, name, steps) for e in (ours, theirs)] for _ in range(REPEATS)]
        (cpu, size), (their_cpu, their_size) = (
            map(median, zip(*each, strict=True)) for each in zip(*runs, strict=True)
        )
        figures = f"{cpu:.2f}", f"{their_cpu:.2f}", f"{cpu / their_cpu:.2f}"
        rows.append((name, f"{steps:,}", *figures, f"{size:.1f}", f"{their_size:.1f}"))
    print_table(
        ["Graph", "Steps", "CPU, ms", "LangGraph", "Ratio", "Storage, KB", "LangGraph"], rows
    )


if __name__ == "__main__":
    main()
