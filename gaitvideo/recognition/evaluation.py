"""Running both protocols with all five classifiers, and measuring them with `eval`."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from eval import (
    InputError,
)
from eval.support.console import progress
from eval.support.files import PathLike
from gaitvideo.recognition.classify import CLASSIFIERS
from gaitvideo.recognition.projection import Projection, Recipe
from gaitvideo.recognition.protocols import CLOSED_SET, SUBJECT_DISJOINT, Fold, Splitter, clip_groups, shared_footage
from gaitvideo.recognition.results import NOBODY, Findings, Result
from gaitvideo.signatures.extract import extract_signatures, small_arrays
from gaitvideo.signatures.settings import Settings
from gaitvideo.signatures.signature import Signature, signature_size
from gaitvideo.video.clips import Clip, Source, input_files, read_clips


class Evaluation(Findings):
    def save_report(self, path: PathLike) -> None:
        from gaitvideo.recognition.report import evaluation_page, require_room_for_report

        require_room_for_report(path, self.inputs)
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
        settings,
        recipe,
        split_by,
        clips,
        vectors,
        failures,
        results,
        notes,
        input_files(source, clips, settings.weights),
    )
