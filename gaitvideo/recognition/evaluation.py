"""Running both protocols with all five classifiers, and measuring them with `eval`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from eval import InputError
from eval.support.console import progress
from eval.support.files import PathLike
from gaitvideo.recognition.projection import Recipe
from gaitvideo.recognition.protocols import (
    CLOSED_SET,
    SUBJECT_DISJOINT,
    FixedSplitter,
    Fold,
    Splitter,
    clip_groups,
    shared_footage,
)
from gaitvideo.recognition.results import Findings
from gaitvideo.recognition.strangers import measure_open_set
from gaitvideo.recognition.trials import run_protocol
from gaitvideo.signatures.extract import extract_signatures, small_arrays
from gaitvideo.signatures.settings import Settings
from gaitvideo.signatures.signature import Signature
from gaitvideo.video.clips import Clip, Source, input_files, read_clips

Conditions = Mapping[str, Sequence[str]]


class Evaluation(Findings):
    """What `evaluate` returns: its `results`, `open_set` figures, `failures` and `notes`, and ways to save them."""

    def save_report(self, path: PathLike) -> None:
        """Write an HTML page. Raises `InputError` if it would replace anything but an earlier video report."""
        from gaitvideo.recognition.report import evaluation_page, require_room_for_report

        require_room_for_report(path, self.inputs)
        evaluation_page(self).save(path)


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


def _probed_columns(clips: Sequence[Clip], split_by: str | None, conditions: Iterable[str]) -> list[str]:
    if split_by:
        return [split_by]
    levels = [name for name in ("type", "view") if name in clips[0].columns]
    return levels or list(conditions) or ["subject"]


def _splitter(
    clips: Sequence[Clip], split_by: str | None, enrolled: Conditions | None, across: str | None
) -> tuple[Splitter, str]:
    if not enrolled:
        if across:
            raise InputError("--across needs a fixed gallery", "Say which clips are enrolled, with --enrolled")
        return Splitter(clips, clip_groups(clips, split_by)), f"split by {split_by or 'recording'}"
    if split_by:
        raise InputError("a fixed gallery is not split by a column", "Give either --enrolled or --split-by")
    return FixedSplitter(clips, enrolled, across), "with a fixed gallery" + (f", across {across}" if across else "")


def evaluate(
    source: Source,
    settings: Settings | None = None,
    *,
    split_by: str | None = None,
    enrolled: Conditions | None = None,
    across: str | None = None,
    by: Sequence[str] = (),
    pca: float | None = None,
    lda: bool = True,
    folds: int = 2,
    seed: int = 0,
    workers: int | None = None,
    fps: float | None = None,
) -> Evaluation:
    """Measure how well labelled clips are told apart.

    Args:
        source: A manifest, a folder with one subfolder per person, or a list of clips.
        settings: How signatures are made.
        split_by: A column. Each of its values is probed in turn against the others. By default, each file is.
        enrolled: A fixed gallery instead, such as `{"condition": ["nm-01", "nm-02"]}`. All other clips are probes.
        across: A column of a fixed gallery, such as `view`. Each value is enrolled alone and probed with the others.
        by: The columns whose values make the rows of the table of probed groups.
        pca: A count of principal components, a share of the variance, or 0 for none.
        lda: Whether LDA follows.
        folds: The folds of people in the subject-disjoint protocol.
        seed: The seed that deals people into those folds.
        workers: How many files are read at once.
        fps: The frame rate of folders of frames.

    Raises:
        InputError: A column is missing, or too few people have walks to compare.
    """
    settings = settings or Settings()
    recipe, clips = Recipe.of(settings, pca, lda), read_clips(source, fps)
    splitter, design = _splitter(clips, split_by, enrolled, across)
    by = ([by] if isinstance(by, str) else list(by)) or _probed_columns(clips, split_by, enrolled or ())
    for name in set(by) - {"subject"}:
        clips[0].column(name)  # A missing column is refused before the long work.
    protocols = {SUBJECT_DISJOINT: splitter.subject_disjoint(folds, seed), CLOSED_SET: splitter.closed_set()}

    outcomes = extract_signatures(clips, settings, workers)
    failures = {index: outcome for index, outcome in enumerate(outcomes) if isinstance(outcome, InputError)}
    signatures = {index: outcome for index, outcome in enumerate(outcomes) if isinstance(outcome, Signature)}
    vectors = np.zeros((len(clips), settings.method.size), np.float32)
    for index, signature in signatures.items():
        vectors[index] = signature.vector

    shared = shared_footage(clips, vectors)
    kept = {name: [_without_shared_footage(fold, shared) for fold in planned] for name, planned in protocols.items()}
    crowded = sum(signature.other_walkers > 0 for signature in signatures.values())
    leaks = any(after is not before for after, before in zip(kept[CLOSED_SET], protocols[CLOSED_SET], strict=True))
    notes, results = _notes(clips, splitter, crowded, leaks), []
    with progress("Classifying", sum(map(len, kept.values()))) as advance:
        for protocol, planned in kept.items():
            results += (measured := run_protocol(protocol, planned, splitter.subjects, vectors, recipe, advance))
            if not measured:
                notes.append(f"The {protocol} protocol was left out: it needs {2 * folds} people with usable walks.")
    if not results:
        first = f" (the first: {next(iter(failures.values()))})" if failures else ""
        raise InputError(
            f"too few different walks are left to compare, and {len(failures)} of {len(clips)} clips failed{first}",
            "Give two separate walks each of at least two people; `gaitvideo inspect` shows what a clip lacks",
        )
    spreads = np.array([outcome.spread if isinstance(outcome, Signature) else 0 for outcome in outcomes])
    with small_arrays():
        open_set = measure_open_set(kept[CLOSED_SET], splitter.subjects, vectors, spreads, settings, seed)
    inputs = input_files(source, clips, settings.weights)
    return Evaluation(
        settings, recipe, split_by, clips, vectors, failures, results, notes, inputs, by, open_set, design
    )
