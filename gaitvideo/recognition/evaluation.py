"""Evaluating labelled clips under both protocols, with all five classifiers."""

from collections.abc import Iterable, Sequence

import numpy as np

from eval import InputError
from eval.support.console import progress
from eval.support.files import PathLike
from gaitvideo.recognition.projection import ProjectionOptions
from gaitvideo.recognition.protocols import (
    CLOSED_SET,
    SUBJECT_DISJOINT,
    Conditions,
    Splitter,
    make_splitter,
    shared_footage,
    without_shared_footage,
)
from gaitvideo.recognition.results import Findings
from gaitvideo.recognition.saved_scores import write_scores
from gaitvideo.recognition.scoring import run_protocol
from gaitvideo.recognition.strangers import measure_open_set
from gaitvideo.signatures.extract import Outcome, extract_signatures, single_threaded
from gaitvideo.signatures.settings import Settings
from gaitvideo.signatures.signature import Signature
from gaitvideo.video.clips import Clip, Source, input_files, read_clips


class Evaluation(Findings):
    """The result of `evaluate`. It has the attributes and methods of `Findings`, and can be saved."""

    def save_report(self, path: PathLike) -> None:
        """Write a self-contained HTML report.

        Args:
            path: The `.html` file to write.

        Raises:
            InputError: If the file cannot be written, or would replace anything but an earlier video report.
        """
        from gaitvideo.recognition.report import write_report  # It loads Matplotlib, which is slow.

        write_report(self, path)

    def save_scores(self, folder: PathLike) -> None:
        """Write `PROTOCOL/truth.csv` and `PROTOCOL/CLASSIFIER.txt`, which `stepup score` reads.

        Each classifier's scores are rescaled to the range 0 to 1, which does not change their EER.

        Args:
            folder: The folder to write them in. It is made if it does not exist.

        Raises:
            InputError: If a file cannot be written, or would replace anything but earlier saved scores.
        """
        write_scores(self, folder)


def _notes(clips: Sequence[Clip], outcomes: Sequence[Outcome], splitter: Splitter, has_copies: bool) -> list[str]:
    """Return the warnings that a reader of the figures needs."""
    notes = []
    paths = [clip.path for clip in clips]
    if len(set(zip(paths, splitter.groups, strict=True))) > len(set(paths)):
        notes.append(
            "This split puts parts of one recording on both sides. They share clothes and light, "
            "so the figures are too good."
        )
    if not splitter.probed.all():
        alone = ", ".join(np.unique(splitter.subjects[~splitter.probed]))
        notes.append(
            f"These people are in only one recording or group, so they are enrolled but never probed: {alone}."
        )
    if has_copies:
        notes.append("Some clips show the same frames. None was enrolled while another was the probe.")
    if crowded := sum(isinstance(outcome, Signature) and outcome.other_walkers > 0 for outcome in outcomes):
        notes.append(f"{crowded} of the clips seem to show more than one walker. The most prominent was used.")
    return notes


def _probed_columns(clips: Sequence[Clip], split_by: str | None, conditions: Iterable[str]) -> list[str]:
    """Return the default columns of the table of probed groups."""
    if split_by:
        return [split_by]
    levels = [name for name in ("type", "view") if name in clips[0].columns]
    return levels or list(conditions) or ["subject"]


def _as_arrays(outcomes: Sequence[Outcome], size: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each clip's signature vector and spread. Both are zero for a clip that failed."""
    vectors, spreads = np.zeros((len(outcomes), size), np.float32), np.zeros(len(outcomes))
    for index, outcome in enumerate(outcomes):
        if isinstance(outcome, Signature):
            vectors[index], spreads[index] = outcome.vector, outcome.spread
    return vectors, spreads


def _too_few_walks(failures: list[InputError], clips: int) -> InputError:
    first = f" (the first: {failures[0]})" if failures else ""
    return InputError(
        f"too few different walks are left to compare, and {len(failures)} of {clips} clips failed{first}",
        "Give two separate walks each of at least two people; `gaitvideo inspect` shows what a clip lacks",
    )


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
    """Measure how well the people in labelled clips are recognised, under two protocols and with five classifiers.

    Args:
        source: A manifest, a folder with one subfolder per person, or a list of clips.
        settings: How signatures are made. The default is `Settings()`.
        split_by: A column. The clips of each value are probed in turn against the others. By default, each file is.
        enrolled: A fixed gallery instead, such as `{"condition": ["nm-01", "nm-02"]}`. All other clips are probes.
        across: With `enrolled`, a column such as `view`. Each value is enrolled alone and probed with the other values.
        by: The columns whose values make the rows of the table of probed groups.
        pca: A number of principal components, a share of the variance under 1, or 0 for no PCA. The default is 5 for
            the `afh` signature, and 0 for the others.
        lda: Whether LDA is applied, after any PCA.
        folds: The number of folds of people in the subject-disjoint protocol.
        seed: The seed for assigning people to those folds.
        workers: How many files are read at once. The default is one per core, up to 8.
        fps: Frames per second, for folders of frames. The default is 25.

    Returns:
        The figures, in percent. A clip that cannot be used counts as an error, and is listed in `failures`.

    Raises:
        InputError: If the source cannot be read, a column is missing, two options conflict, or too few people have
            walks to compare.
    """
    settings = settings or Settings()
    options = ProjectionOptions.for_settings(settings, pca, lda)
    clips = read_clips(source, fps)
    splitter, design = make_splitter(clips, split_by, enrolled, across)
    by = ([by] if isinstance(by, str) else list(by)) or _probed_columns(clips, split_by, enrolled or ())
    for name in set(by) - {"subject"}:
        clips[0].column(name)  # A missing column is refused before the long work.
    protocols = {SUBJECT_DISJOINT: splitter.subject_disjoint(folds, seed), CLOSED_SET: splitter.closed_set()}

    outcomes = extract_signatures(clips, settings, workers)
    failures = {index: outcome for index, outcome in enumerate(outcomes) if isinstance(outcome, InputError)}
    vectors, spreads = _as_arrays(outcomes, settings.method.size)
    shared = shared_footage(clips, vectors)
    kept = {name: [without_shared_footage(fold, shared) for fold in planned] for name, planned in protocols.items()}
    has_copies = any(after is not before for after, before in zip(kept[CLOSED_SET], protocols[CLOSED_SET], strict=True))
    notes = _notes(clips, outcomes, splitter, has_copies)
    del outcomes  # Free their memory. All that is still needed is in `vectors`.

    results = []
    with progress("Classifying", sum(map(len, kept.values()))) as advance:
        for protocol, planned in kept.items():
            measured = run_protocol(protocol, planned, splitter.subjects, vectors, options, advance)
            results += measured
            if not measured:
                notes.append(f"The {protocol} protocol was left out: it needs {2 * folds} people with usable walks.")
    if not results:
        raise _too_few_walks(list(failures.values()), len(clips))
    with single_threaded():
        open_set = measure_open_set(kept[CLOSED_SET], splitter.subjects, vectors, spreads, settings, seed)
    return Evaluation(
        settings=settings,
        projection_options=options,
        split_by=split_by,
        clips=clips,
        vectors=vectors,
        failures=failures,
        results=results,
        notes=notes,
        inputs=input_files(source, clips, settings.weights),
        by=by,
        open_set=open_set,
        design=design,
    )
