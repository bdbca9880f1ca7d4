"""The result, summary, tables and figure of `task=tune`."""

from dataclasses import asdict
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from evosift.report import Document, columns, framed, new_figure, p_text, remark_lines, save_figure, write_csv
from evosift_plugins.tuning.functions import FUNCTIONS
from evosift_plugins.tuning.model import LEVELS
from evosift_plugins.tuning.tuner import Contender, Tuning

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_RANDOM = "random"
_MARKERS = {"tuned": "*", "De Jong": "s", "Grefenstette": "^", "Schaffer": "D"}
_AXIS_TITLES = {"population": "Population", "mutation_rate": "Mutation rate", "crossover_rate": "Crossover rate"}


def describe_tuning(tuning: Tuning) -> Document:
    """Describe all but the single runs and the surface, which have CSV files."""
    options = [f"search.{name}={'null' if value is None else value}" for name, value in tuning.search_options.items()]
    overrides = ["search=sga", *options, f"selector.max_evaluations={tuning.budget}"]
    return {
        "problem": tuning.problem,
        "budget": tuning.budget,
        "target": tuning.target,
        "model": {
            "kernel": tuning.kernel,
            "n_samples": len(tuning.samples),
            "n_converged": sum(record.converged for record in tuning.samples),
            "r2": tuning.r2,
        },
        "contenders": {name: _describe(contender) for name, contender in tuning.contenders.items()},
        "chance": _describe(tuning.chance),
        "beat_chance": tuning.beat_chance,
        "recommended": tuning.recommended,
        "overrides": overrides if tuning.recommended else [],
        "cautions": tuning.cautions,
        "notes": tuning.notes,
    }


def _describe(contender: Contender) -> Document:
    return {"n_runs": len(contender.trials)} | {k: v for k, v in asdict(contender).items() if k != "trials"}


def tuning_lines(result: Document) -> list[str]:
    model, function = result["model"], FUNCTIONS.get(result["problem"])
    goal = f"a value of {result['target']:.4g} or less" if function else f"a search fitness of {result['target']:.4g}"
    rows = [["Setting", "Population", "Mutation", "Crossover", "Converged", "Evaluations", "The tuned one is"]]
    for name, entry in [*result["contenders"].items(), (_RANDOM, result["chance"])]:
        rates = [f"{entry['setting'][parameter]:.3g}" for parameter in LEVELS]
        verdict = f"{entry['tuned_is']} ({p_text(entry['p_value'])})" if entry["tuned_is"] else ""
        counts = [f"{entry['n_converged']} of {entry['n_runs']}", f"{entry['mean_evaluations']:,.0f}"]
        rows.append([name, *rates, *counts, verdict])
    advice = ["Nothing beats chance: no setting was clearly faster than a random search, so none is recommended."]
    if result["recommended"]:
        whose = "the tuned" if result["recommended"] == "tuned" else f"{result['recommended']}'s"
        advice = [f"Clearly faster than a random search: {', '.join(result['beat_chance'])}."]
        advice += [f"Use {whose} setting:", "  " + " ".join(result["overrides"])]
    lines = [
        f"Target: {goal}, within {result['budget']:,} evaluations",
        f"Model: SVR ({model['kernel']}) on {model['n_samples']} runs, of which {model['n_converged']} converged; "
        f"cross-validated R2 {model['r2']:.2f}",
        "",
        "On fresh seeds, with the mean evaluations to the target (a miss counts as the whole budget):",
        *columns(rows),
        "",
        *advice,
    ]
    if function is None:
        return framed(result, lines)
    return [
        f"Problem: {result['problem']} ({function.title}), {function.n_variables} variables",
        "",
        *lines,
        *remark_lines(result),
    ]


def write_tuning(folder: Path, tuning: Tuning) -> None:
    """Write runs.csv, surface.csv and surface.png."""
    stages: list[tuple[str, Any, Any]] = [("pilot", record, None) for record in tuning.pilots]
    stages += [("sample", *pair) for pair in zip(tuning.samples, tuning.held_out, strict=True)]
    stages += [(name, record, None) for name, contender in tuning.contenders.items() for record in contender.trials]
    stages += [(_RANDOM, record, None) for record in tuning.chance.trials]
    best = "best_search_fitness" if tuning.problem == "selection" else "best_value"
    write_csv(
        folder / "runs.csv",
        ["stage", *LEVELS, "seed", "converged", "evaluations", best, "speed", "predicted_speed"],
        (
            [stage, *asdict(t.setting).values(), t.seed, int(t.converged), t.evaluations, t.best, t.speed, predicted]
            for stage, t, predicted in stages
        ),
    )
    points = zip(product(*LEVELS.values()), tuning.surface.flat, strict=True)
    write_csv(folder / "surface.csv", [*LEVELS, "predicted_speed"], ([*setting, speed] for setting, speed in points))
    save_figure(tuning_figure(tuning), folder / "surface.png")


def tuning_figure(tuning: Tuning) -> Figure:
    """Draw two cuts of the model through its winner, its cross-validated fit, and the runs on fresh seeds."""
    figure = new_figure(10, 7.6)
    cuts, (fit, race) = figure.subplots(2, 2)
    for axes, across, fixed in zip(
        cuts, ["population", "crossover_rate"], ["crossover_rate", "population"], strict=True
    ):
        image = _draw_cut(axes, tuning, across, fixed)
    figure.colorbar(image, ax=cuts[1], label="Modelled speed: 1 - evaluations / budget")

    speeds = [record.speed for record in tuning.samples]
    fit.axline((0, 0), slope=1, color="0.7", linewidth=1)
    fit.scatter(tuning.held_out, speeds, s=16, alpha=0.6)
    fit.set(xlabel="Speed predicted without that setting", ylabel="Speed of a run (0: missed the target)")
    fit.set_title(f"Cross-validated fit: $R^2$ = {tuning.r2:.2f}")

    for number, (name, contender) in enumerate(tuning.contenders.items()):
        costs = sorted(record.evaluations for record in contender.trials if record.converged)
        shares = np.array([*range(len(costs) + 1), len(costs)]) / len(contender.trials)
        style = {"color": f"C{(3, 0, 1, 9)[number]}", "marker": _MARKERS[name], "markevery": [-1], "clip_on": False}
        race.step([0, *costs, tuning.budget], shares, where="post", label=name, **style)
        for axes, across in zip(cuts, ["population", "crossover_rate"], strict=True):
            place = getattr(contender.setting, across), np.log2(contender.setting.mutation_rate)
            size, layer = (160, 3) if name == "tuned" else (60, 2)
            axes.scatter(*place, size, style["color"], marker=_MARKERS[name], edgecolors="white", zorder=layer)
    race.set(xlabel="Evaluations", ylabel="Share of runs at the target", title="Fresh seeds", ylim=(0, 1.02))
    figure.legend(loc="outside lower center", ncols=len(_MARKERS), frameon=False)
    goal = "search fitness" if tuning.problem == "selection" else f"{tuning.problem} at most"
    figure.suptitle(f"How soon the SGA reaches its target ({goal} {tuning.target:.4g})")
    return figure


def _draw_cut(axes: Axes, tuning: Tuning, across: str, fixed: str) -> Any:
    value = getattr(tuning.contenders["tuned"].setting, fixed)
    cut = tuning.surface.take(LEVELS[fixed].index(value), axis=list(LEVELS).index(fixed))
    exponents = np.log2(LEVELS["mutation_rate"])
    speeds = cut.T if across == "population" else cut
    image = axes.pcolormesh(LEVELS[across], exponents, speeds, vmin=0, vmax=max(tuning.surface.max(), 0.05))
    axes.set_yticks(exponents[::3], [f"$2^{{{exponent:.0f}}}$" for exponent in exponents[::3]])
    axes.set(xlabel=_AXIS_TITLES[across], ylabel=_AXIS_TITLES["mutation_rate"])
    axes.set_title(f"Model at {_AXIS_TITLES[fixed].lower()} {value:g}")
    return image
