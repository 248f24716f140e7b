"""Gain against calls, a panel for each world."""

import math

from matplotlib import rc_context
from matplotlib.figure import Figure

_COLUMNS = 5
_STYLES = {"GEPA": ("#777777", "-"), "learn": ("#0b62a4", "-"), "proven only": ("#0b62a4", ":")}


def plot_gains(gains, budgets, path):
    rows = math.ceil(len(gains) / _COLUMNS)
    figure = Figure(figsize=(2.6 * _COLUMNS, 2.5 * rows + 0.7), layout="constrained")
    for index, (name, arms) in enumerate(gains.items(), 1):
        axes = figure.add_subplot(rows, _COLUMNS, index, title=name, xscale="log")
        for arm, runs in arms.items():
            colour, line = _STYLES[arm]
            errors = runs.std(axis=1, ddof=1) / runs.shape[1] ** 0.5
            axes.errorbar(budgets, runs.mean(axis=1), errors, color=colour, ls=line, label=arm)
        axes.set_xticks(budgets, map(str, budgets), fontsize=8)
        axes.minorticks_off()
        axes.spines[["top", "right"]].set_visible(False)
    figure.legend(*axes.get_legend_handles_labels(), loc="outside upper center", ncols=3)
    figure.supxlabel("Calls")
    figure.supylabel("True gain, points (simulated)")
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "0"}):
        figure.savefig(path, metadata={"Date": None})
