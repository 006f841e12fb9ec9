"""The page that `run` writes."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from sklearn.manifold import TSNE

from eval import paired_difference, plots
from eval.report import Page
from eval.support.console import format_interval
from stepup.data.dataset import Dataset
from stepup.data.layout import MARKER
from stepup.experiment.choice import Choice, Fold
from stepup.experiment.ensemble import Ensemble
from stepup.experiment.estimate import FUSION, WITH_OTHER_PROBES, Figures, figures, pooled
from stepup.experiment.member import Fitted
from stepup.experiment.rehearsal import SCORINGS
from stepup.experiment.results import OTHER_PROBES_SUBMISSION, Outcome
from stepup.experiment.rounds import ENDINGS
from stepup.experiment.scales import THRESHOLD
from submissions import Validation

REPORT_KIND = "footstep report"
COLUMNS = {"eer": "EER %", "fnmr@fmr1": "FNMR at 1% FMR", "bac": "Balanced accuracy %"}
PICTURED_STRIDES = 400


def _cells(found: Figures) -> list[tuple[float, str]]:
    return [(found.metrics[key], format_interval(found.intervals[key])) for key in COLUMNS]


def _comparison(first: str, second: str, scored: Mapping[str, Validation]) -> str:
    ours, theirs = scored[first], scored[second]
    pair = (ours.scores, THRESHOLD), (theirs.scores, THRESHOLD)
    gap = paired_difference(ours.labels, *pair, ours.people, ours.claimed)["eer"]
    verdict = "a clear difference" if gap.is_clear else "which is within the noise"
    interval = format_interval((gap.low, gap.high), signed=True)
    return f"EER of {first} minus {second}: {gap.value:+.2f} points ({interval}), {verdict}."


def _conditions(folds: Sequence[Fold], scored: Validation) -> list[list[object]]:
    trials = [fold.rehearsal.trials for fold in folds]
    same, speed, genuine = pooled(trials, "same_shoe"), pooled(trials, "speed"), scored.labels
    groups = {"Same shoe as enrolled": same | ~genuine, "Changed shoe": ~same | ~genuine}
    groups |= {f"Speed {name}": speed == name for name in np.unique(speed)}
    return [
        [name, f"{genuine[chosen].sum():,}", *_cells(figures(scored, chosen))]
        for name, chosen in groups.items()
        if genuine[chosen].any() and not genuine[chosen].all()
    ]


def _curves(trained: Sequence[Fitted]) -> Figure:
    figure, (loss, error) = plots.new_figure(10, 3.2, columns=2)
    recipes, lines = list(dict.fromkeys(one.member.recipe for one in trained)), {}
    for one in trained:
        colour = plots.COLOURS[recipes.index(one.member.recipe) % len(plots.COLOURS)]
        for axes, key in ((loss, "loss"), (error, "val_eer")):
            points = [row["step"] for row in one.history], [row[key] for row in one.history]
            (lines[one.member.recipe],) = axes.plot(*points, "o-", color=colour, markersize=3, linewidth=1)
    loss.set(xlabel="Step", ylabel="Training loss")
    error.set(xlabel="Step", ylabel="Held-out EER (%), plain cosine", ylim=(0, None))
    loss.legend(lines.values(), lines, frameon=False)
    return figure


def _embeddings(fitted: Sequence[Fitted], fold: Fold, choice: Choice) -> Figure:
    strides = fold.rehearsal.trials.strides
    rows = np.random.default_rng(0).permutation(len(strides))[:PICTURED_STRIDES]
    vectors = [
        one.embedded.backend.vectors(one.embedded.held_out[rows], pick.scoring.shrinkage) * choice.shares[name] ** 0.5
        for one in fitted
        if one.member.fold == 0
        and (pick := choice.picks.get(name := one.member.recipe))
        and one.member.round in pick.rounds
    ]
    points = TSNE(perplexity=min(20, (len(rows) - 1) / 2), init="random", max_iter=500, random_state=0).fit_transform(
        np.hstack(vectors)
    )
    figure, panels = plots.new_figure(10, 4, columns=2)
    palettes = colormaps["tab20"]([*range(0, 20, 2), *range(1, 20, 2)]), plots.COLOURS
    for axes, title, groups, palette in zip(
        panels, ("Person", "Footwear"), (strides.person, strides.footwear), palettes, strict=True
    ):
        for number, name in enumerate(np.unique(groups[rows])):
            axes.scatter(*points[groups[rows] == name].T, s=12, color=palette[number % len(palette)], label=str(name))
        axes.set(xticks=[], yticks=[])
        axes.legend(title=title, loc="center left", bbox_to_anchor=(1, 0.5), fontsize=8, frameon=False)
    return figure


def _add_members(page: Page, fitted: Sequence[Fitted], folds: Sequence[Fold], choice: Choice) -> None:
    page.heading("Members")
    if trained := [one for one in fitted if one.history]:
        page.figure(_curves(trained), "One line per member. The last weights are used, whatever these curves show.")
    rows = []
    for one in fitted:
        member, pick = one.member, choice.picks.get(one.member.recipe)
        trials = folds[member.fold].rehearsal.trials
        scores = one.embedded.rehearsed[pick.scoring if pick else SCORINGS[0]][: len(trials.labels)]
        found = figures(Validation(trials.labels, scores, trials.people, trials.claimed, ""))
        used = "yes" if pick and member.round in pick.rounds else "no"
        rows.append([member.name, f"{member.trained_steps:,}", used, len(trials.strides.people), *_cells(found)[:2]])
    page.paragraph("Each member on its own fold, with the back end that all folds chose.")
    page.table(["Member", "Steps", "In the system", "Held-out people", *list(COLUMNS.values())[:2]], rows)


def _add_origin(page: Page, ensemble: Ensemble) -> None:
    page.heading("How to repeat this")
    page.paragraph("On the same machine, 'stepup run --plan plan.json' gives the same scores.")
    if ending := ENDINGS.get(ensemble.plan.timing.ended or ""):
        page.paragraph(ending)
    rows = [["Command", origin["command_line"]] for origin in ensemble.plan.origins]
    rows += [["Data fingerprint", ensemble.origin["data"]], *map(list, ensemble.origin["versions"].items())]
    page.table(["What", "Value"], rows)
    described = {name: one["recipe"] | {"view": one["preprocessing"]} for name, one in ensemble.plan.recipes.items()}
    settings = [setting for setting in next(iter(described.values())) if setting != "name"]
    page.table(
        ["Setting", *described],
        [[name, *(json.dumps(one.get(name)) for one in described.values())] for name in settings],
    )


def write_report(path: Path, dataset: Dataset, ensemble: Ensemble, outcome: Outcome) -> None:
    scored, estimates, folds, choice = outcome.held_out, outcome.estimates, outcome.folds, outcome.scorer.choice
    final, fitted = scored[FUSION], ensemble.in_order()
    page = Page(f"Footstep verification on {dataset.root.resolve().name}", REPORT_KIND)
    if (dataset.root / MARKER).exists():
        page.warning("These people are simulated. No figure here is a StepUP result.")
    if WITH_OTHER_PROBES in scored:
        page.warning(
            f"In {OTHER_PROBES_SUBMISSION}, each score depends on the other probes. The rules may forbid that."
        )

    page.heading("What to expect on new people")
    page.paragraph(
        f"{len(np.unique(final.people))} of the {len(dataset.training.people)} training people were held out, in "
        f"{len(folds)} folds, then enrolled and probed as the competition does. Each fold is scored by models that "
        "never saw it, with back ends, weights and a threshold chosen on the other folds. The submission averages "
        "the members of all folds. Small figures are 95% intervals over people."
    )
    chosen = {name: (f"{choice.shares[name]:.2f}", pick.scoring) for name, pick in choice.picks.items()}
    rows = [[name, *_cells(found), *chosen.get(name, ("", ""))] for name, found in estimates.items()]
    page.table(["System", *COLUMNS.values(), "Share", "Back end"], rows)
    page.paragraph(_comparison(FUSION, min(ensemble.recipes, key=lambda name: estimates[name].metrics["eer"]), scored))
    if WITH_OTHER_PROBES in scored:
        page.paragraph(_comparison(WITH_OTHER_PROBES, FUSION, scored))
    if outcome.scorer.enrolled_fmr is not None:
        page.paragraph(
            f"Among the enrolled people's own references, the FMR is {outcome.scorer.enrolled_fmr:.2f}%. On the "
            f"held-out people it is {estimates[FUSION].metrics['fmr']:.2f}%."
        )
    curves = {name: (one.labels, one.scores) for name, one in scored.items()}
    page.figure(plots.det(curves), "DET curves of held-out people.")
    page.figure(plots.histograms(final.labels, final.scores, THRESHOLD), "Scores of the fusion, and its threshold.")

    page.heading("By shoe and speed")
    page.paragraph("A shoe row sets those genuine claims against all impostors. A speed row holds that speed's probes.")
    page.table(["Probes", "Genuine claims", *COLUMNS.values()], _conditions(folds, final))
    page.figure(_embeddings(fitted, folds[0], choice), "Embeddings of the first fold's held-out people, by t-SNE.")
    _add_members(page, fitted, folds, choice)
    _add_origin(page, ensemble)
    page.save(path)
