"""Running both protocols with all five classifiers, and measuring them with `eval`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from eval import (
    InputError,
    balanced_accuracy,
    classification_error,
    eer,
    fnmr_at_fmr,
    intervals,
    mean_interval,
)
from eval.support.console import progress
from eval.support.files import PathLike, refuse_overwrite, write_text
from eval.support.kinds import Kind
from eval.support.tables import write_table
from gaitvideo.classify import CLASSIFIERS
from gaitvideo.clips import Clip, Source, input_files, read_clips
from gaitvideo.extract import extract_signatures, small_arrays
from gaitvideo.projection import Projection, Recipe
from gaitvideo.protocols import CLOSED_SET, SUBJECT_DISJOINT, Fold, Splitter, clip_groups, shared_footage
from gaitvideo.settings import Settings
from gaitvideo.signature import Signature, signature_size

NOBODY = ""
SAVED_SCORES = Kind("file of saved scores", (".txt", ".csv"))
METRICS = {"error": "Error", "bac": "Balanced accuracy", "eer": "EER", "fnmr@fmr1": "FNMR at 1% FMR"}


@dataclass(frozen=True, eq=False)
class Result:
    """One classifier under one protocol: a name for each probe, and a score for each claim of a probe to be someone."""

    protocol: str
    classifier: str
    probes: np.ndarray  # indices into the evaluation's clips
    true: np.ndarray
    predicted: np.ndarray  # NOBODY where no walk was found
    claim_clips: np.ndarray
    claim_people: np.ndarray
    claimed: np.ndarray
    scores: np.ndarray

    @property
    def labels(self) -> np.ndarray:
        return self.claim_people == self.claimed

    @cached_property
    def metrics(self) -> dict[str, float]:
        return {
            "error": classification_error(self.true, self.predicted),
            "bac": balanced_accuracy(self.true, self.predicted),
            "eer": eer(self.labels, self.scores),
            "fnmr@fmr1": fnmr_at_fmr(self.labels, self.scores, 1),
        }

    @cached_property
    def intervals(self) -> dict[str, tuple[float, float]]:
        """95%, by resampling people."""
        right = 100.0 * (self.true == self.predicted)
        names, person = np.unique(self.true, return_inverse=True)
        claims = intervals(self.labels, self.scores, 0, people=self.claim_people, claimed=self.claimed)
        return {
            "error": mean_interval(100 - right, self.true),
            "bac": mean_interval(np.bincount(person, right) / np.bincount(person), names),
            "eer": claims["eer"],
            "fnmr@fmr1": claims["fnmr@fmr1"],
        }


@dataclass(frozen=True, eq=False)
class Evaluation:
    settings: Settings
    recipe: Recipe
    split_by: str | None
    clips: list[Clip]
    vectors: np.ndarray  # zeros where a clip failed
    failures: dict[int, InputError]  # by index of the clip
    results: list[Result]
    notes: list[str]
    inputs: list[PathLike]

    def result(self, protocol: str, classifier: str = "knn") -> Result:
        return {(result.protocol, result.classifier): result for result in self.results}[protocol, classifier]

    def rows(self) -> list[dict[str, Any]]:
        """What `gaitvideo evaluate --json` prints."""
        return [
            {
                "protocol": result.protocol,
                "classifier": result.classifier,
                **result.metrics,
                "intervals": result.intervals,
                "probes": len(result.true),
                "failed": len(self.failures),
                "failures": [error.as_dict() for error in self.failures.values()],
            }
            for result in self.results
        ]

    def save_scores(self, folder: PathLike) -> None:
        """Write PROTOCOL/truth.csv and PROTOCOL/CLASSIFIER.txt, which `stepup score` reads."""
        for result in self.results:
            for name in ("truth.csv", f"{result.classifier}.txt"):
                refuse_overwrite(Path(folder, result.protocol, name), self.inputs)
        for result in self.results:
            # Stretched to the [0, 1] that a submission must keep to; the order, and so the EER, is unchanged.
            scores = (result.scores - result.scores.min()) / (np.ptp(result.scores) or 1)
            lines = "".join(f"{score!r}\n" for score in scores.tolist())
            write_text(Path(folder, result.protocol, f"{result.classifier}.txt"), lines, SAVED_SCORES)
        for protocol, result in {result.protocol: result for result in self.results}.items():
            clips = [self.clips[index] for index in result.claim_clips]
            truth = {
                "Index": range(len(clips)),
                "ClaimID": result.claimed.tolist(),
                "TrueID": result.claim_people.tolist(),
                "label": result.labels.astype(int).tolist(),
                "clip": map(str, clips),
            }
            if self.split_by is not None:
                truth["group"] = [clip.column(self.split_by) for clip in clips]
            write_table(Path(folder, protocol, "truth.csv"), truth, SAVED_SCORES)

    def save_report(self, path: PathLike) -> None:
        from gaitvideo.report import evaluation_page

        refuse_overwrite(path, self.inputs)
        evaluation_page(self).save(path)


def _run_protocol(
    protocol: str,
    folds: Sequence[Fold],
    subjects: np.ndarray,
    vectors: np.ndarray,
    recipe: Recipe,
    advance: Callable[[float], None],
) -> list[Result]:
    """Empty if no fold has two people to choose between."""
    found = np.count_nonzero(vectors, axis=1) > 0
    claim_clips, claimed = [], []
    scores: dict[str, list[np.ndarray]] = {name: [] for name in CLASSIFIERS}
    predicted = {name: np.full_like(subjects, NOBODY) for name in CLASSIFIERS}
    answered = np.zeros(len(subjects), bool)
    fitted_on = None
    for fold in folds:
        fitting, gallery, probes = (part[found[part]] for part in (fold.fitting, fold.gallery, fold.probes))
        names = np.unique(subjects[gallery])
        if len(names) < 2 or not len(fitting) or not len(probes):
            continue
        if fold.fitting is not fitted_on:
            project, fitted_on = Projection(vectors[fitting], subjects[fitting], recipe), fold.fitting
        enrolled, probed = project(vectors[gallery]), project(vectors[probes])
        for name, classifier in CLASSIFIERS.items():
            table = classifier(enrolled, subjects[gallery], probed)
            scores[name].append(table.ravel())
            predicted[name][probes] = names[table.argmax(1)]
        claim_clips.append(np.repeat(probes, len(names)))
        claimed.append(np.tile(names, len(probes)))
        answered[probes] = np.isin(subjects[probes], names)
        advance(1)
    if not claimed:
        return []
    # A probe with no walk, or with no enrolled walk to match, is a genuine claim that scores under all others.
    probes = np.concatenate([fold.probes for fold in folds])
    missed = probes[~answered[probes]]
    clips = np.concatenate([*claim_clips, missed])
    claims = clips, subjects[clips], np.concatenate([*claimed, subjects[missed]])
    return [
        Result(
            protocol,
            name,
            probes,
            subjects[probes],
            predicted[name][probes],
            *claims,
            np.concatenate([*scores[name], np.full(len(missed), min(map(np.min, scores[name])) - 0.01)]),
        )
        for name in CLASSIFIERS
    ]


def _without_shared_footage(fold: Fold, shared: dict[int, set[int]]) -> Fold:
    leaking = [other for probe in fold.probes for other in shared.get(probe, ())]
    if not np.isin(leaking, np.union1d(fold.fitting, fold.gallery)).any():
        return fold
    return replace(fold, fitting=np.setdiff1d(fold.fitting, leaking), gallery=np.setdiff1d(fold.gallery, leaking))


def _notes(clips: Sequence[Clip], splitter: Splitter, crowded: int, copied: bool) -> list[str]:
    notes = []
    if len({(clip.path, group) for clip, group in zip(clips, splitter.groups, strict=True)}) > len(
        {clip.path for clip in clips}
    ):
        notes.append("This split puts parts of one recording on both sides. Shared clothes and light flatter it.")
    if not splitter.probed.all():
        alone = ", ".join(np.unique(splitter.subjects[~splitter.probed]))
        notes.append(f"In only one recording or group, so enrolled but never probed: {alone}.")
    if copied:
        notes.append("Some clips show the same frames. None was enrolled while another was the probe.")
    if crowded:
        notes.append(f"{crowded} of the clips seem to show more than one walker. The most prominent was used.")
    return notes


def evaluate(
    source: Source,
    settings: Settings | None = None,
    *,
    split_by: str | None = None,
    pca: float | None = None,
    lda: bool = True,
    folds: int = 2,
    seed: int = 0,
    workers: int | None = None,
) -> Evaluation:
    """Measure recognition on a manifest, a folder or a list of clips. `folds` and `seed` deal out the people."""
    settings = settings or Settings()
    recipe = Recipe.of(settings.signature, pca, lda)
    clips = read_clips(source)
    splitter = Splitter(clips, clip_groups(clips, split_by))
    protocols = {SUBJECT_DISJOINT: splitter.subject_disjoint(folds, seed), CLOSED_SET: splitter.closed_set()}

    outcomes = extract_signatures(clips, settings, workers)
    failures = {index: outcome for index, outcome in enumerate(outcomes) if isinstance(outcome, InputError)}
    signatures = {index: outcome for index, outcome in enumerate(outcomes) if isinstance(outcome, Signature)}
    vectors = np.zeros((len(clips), signature_size(settings)), np.float32)
    for index, signature in signatures.items():
        vectors[index] = signature.vector

    shared = shared_footage(clips, vectors)
    crowded = sum(signature.other_walkers > 0 for signature in signatures.values())
    leaks = any(_without_shared_footage(fold, shared) is not fold for fold in protocols[CLOSED_SET])
    notes, results = _notes(clips, splitter, crowded, leaks), []
    with small_arrays(), progress("Classifying", sum(map(len, protocols.values()))) as advance:
        for protocol, planned in protocols.items():
            kept = [_without_shared_footage(fold, shared) for fold in planned]
            results += (measured := _run_protocol(protocol, kept, splitter.subjects, vectors, recipe, advance))
            if not measured:
                notes.append(f"The {protocol} protocol was left out: it needs {2 * folds} people with usable walks.")
    if not results:
        first = f" (the first: {next(iter(failures.values()))})" if failures else ""
        raise InputError(
            f"too few different walks are left to compare, and {len(failures)} of {len(clips)} clips failed{first}",
            "Give two separate walks each of at least two people; `gaitvideo inspect` shows what a clip lacks",
        )
    return Evaluation(
        settings, recipe, split_by, clips, vectors, failures, results, notes, input_files(source, clips, settings)
    )
