"""The page that `run` writes."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure
from sklearn.manifold import TSNE

from eval import paired_difference, plots
from eval.report import Page
from stepup.data.dataset import Dataset
from stepup.data.layout import MARKER
from stepup.experiment.choice import Choice, Fold
from stepup.experiment.ensemble import Fitted
from stepup.experiment.estimate import FUSION, WITH_OTHER_PROBES, Figures, as_validation, figures, pooled
from stepup.experiment.verifier import THRESHOLD
from submissions import Validation

COLUMNS = {"eer": "EER %", "fnmr@fmr1": "FNMR at 1% FMR", "bac": "Balanced accuracy %"}
PICTURED_STRIDES = 400


def _cells(found: Figures) -> list[tuple[float, str]]:
    return [(found.metrics[key], "{:.2f} to {:.2f}".format(*found.intervals[key])) for key in COLUMNS]


def _comparison(first: str, second: str, scored: Mapping[str, Validation]) -> str:
    ours, theirs = scored[first], scored[second]
    pair = (ours.scores, THRESHOLD), (theirs.scores, THRESHOLD)
    gap = paired_difference(ours.labels, *pair, ours.people, ours.claimed)["eer"]
    verdict = "a clear difference" if gap.is_clear else "which is within the noise"
    return f"EER of {first} minus {second}: {gap.value:+.2f} points ({gap.low:+.2f} to {gap.high:+.2f}), {verdict}."


def _conditions(folds: Sequence[Fold], scored: Validation) -> list[list[object]]:
    same, speed, genuine = pooled(folds, "same_shoe"), pooled(folds, "speed"), scored.labels
    groups = {"Same shoe as enrolled": same | ~genuine, "Changed shoe": ~same | ~genuine}
    groups |= {f"Speed {name}": speed == name for name in np.unique(speed)}
    return [
        [name, f"{genuine[chosen].sum():,}", *_cells(figures(scored, chosen))]
        for name, chosen in groups.items()
        if genuine[chosen].any() and not genuine[chosen].all()
    ]


def _curves(trained: Sequence[Fitted]) -> Figure:
    figure, (loss, error) = plots.new_figure(10, 3.2, columns=2)
    recipes, lines = list(dict.fromkeys(one.job.recipe for one in trained)), {}
    for one in trained:
        colour = plots.COLOURS[recipes.index(one.job.recipe) % len(plots.COLOURS)]
        for axes, key in ((loss, "loss"), (error, "val_eer")):
            points = [row["step"] for row in one.history], [row[key] for row in one.history]
            (lines[one.job.recipe],) = axes.plot(*points, "o-", color=colour, markersize=3, linewidth=1)
    loss.set(xlabel="Step", ylabel="Training loss")
    error.set(xlabel="Step", ylabel="Held-out EER (%), plain cosine", ylim=(0, None))
    loss.legend(lines.values(), lines, frameon=False)
    return figure


def _embeddings(fitted: Sequence[Fitted], fold: Fold, choice: Choice) -> Figure:
    strides = fold.trials.strides
    rows = np.random.default_rng(0).permutation(len(strides))[:PICTURED_STRIDES]
    vectors = [
        one.member.vectors(one.held_out[rows], choice.backends[name]) * choice.shares[name] ** 0.5
        for one in fitted
        if one.job.fold == 0 and (name := one.job.recipe) in choice.backends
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


def write_report(
    path: Path,
    dataset: Dataset,
    fitted: Sequence[Fitted],
    folds: Sequence[Fold],
    choice: Choice,
    margins: Mapping[str, np.ndarray],
    estimates: Mapping[str, Figures],
) -> None:
    scored = {name: as_validation(folds, margin) for name, margin in margins.items()}
    submitted = WITH_OTHER_PROBES if WITH_OTHER_PROBES in scored else FUSION
    final, recipes = scored[submitted], list(dict.fromkeys(one.job.recipe for one in fitted))
    page = Page(f"Footstep verification on {dataset.root.resolve().name}", "footstep report")
    if (dataset.root / MARKER).exists():
        page.warning("These people are simulated. No figure here is a StepUP result.")
    if submitted != FUSION:
        page.warning("Each submitted score depends on the other probes. Check that the competition's rules allow it.")

    page.heading("What to expect on new people")
    page.paragraph(
        f"{len(np.unique(final.people))} of the {len(dataset.training.people)} training people were held out, in "
        f"{len(folds)} folds, then enrolled and probed as the competition does. Each fold is scored by models that "
        "never saw it, with back ends, weights and a threshold chosen on the other folds. The submission averages "
        "the members of all folds. Small figures are 95% intervals over people."
    )
    rows = [
        [
            name,
            *_cells(found),
            *((f"{choice.shares[name]:.2f}", choice.backends[name]) if name in choice.shares else ("", "")),
        ]
        for name, found in estimates.items()
    ]
    page.table(["System", *COLUMNS.values(), "Share", "Back end"], rows)
    page.paragraph(_comparison(FUSION, min(recipes, key=lambda name: estimates[name].metrics["eer"]), scored))
    if submitted != FUSION:
        page.paragraph(_comparison(submitted, FUSION, scored))
    page.figure(
        plots.det({name: (one.labels, one.scores) for name, one in scored.items()}), "DET curves of held-out people."
    )
    page.figure(
        plots.histograms(final.labels, final.scores, THRESHOLD), f"Scores of the {submitted}, and its threshold."
    )

    page.heading("By shoe and speed")
    page.paragraph("A shoe row sets those genuine claims against all impostors. A speed row holds that speed's probes.")
    page.table(["Probes", "Genuine claims", *COLUMNS.values()], _conditions(folds, final))
    page.figure(_embeddings(fitted, folds[0], choice), "Embeddings of the first fold's held-out people, by t-SNE.")

    page.heading("Members")
    if trained := [one for one in fitted if one.history]:
        page.figure(_curves(trained), "One line a member. The last weights are used, whatever these curves show.")
    members = []
    for one in fitted:
        trials, backend = folds[one.job.fold].trials, choice.backends.get(one.job.recipe)
        if backend:
            scores = one.member.scores(one.held_out, one.held_out, trials.claims, backend)
            found = figures(Validation(trials.labels, scores, trials.people, trials.claimed, ""))
            members.append([one.job.name, f"{one.job.steps:,}", len(trials.strides.people), *_cells(found)[:2]])
    page.paragraph("Each member of the submission on its own fold, with the back end that all folds chose.")
    page.table(["Member", "Steps", "Held-out people", *list(COLUMNS.values())[:2]], members)
    page.save(path)
