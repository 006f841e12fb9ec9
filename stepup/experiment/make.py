"""`make_submissions` and `infer`: from one model's embeddings to zips."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from eval import eer, fit_threshold
from eval.matching.backend import Backend, Scoring, cannot_be_judged
from eval.support.console import warn
from eval.support.errors import InputError
from eval.support.files import PathLike, remove_own, require_writable
from eval.support.origin import as_option, record_origin
from stepup.data.dataset import Dataset, load_dataset
from stepup.data.fingerprints import dataset_key
from stepup.data.protocol import as_people, competition_claims
from stepup.data.resemblance import require_resemblance
from stepup.data.strides import Strides
from stepup.experiment.embedded import fit_backend
from stepup.experiment.estimate import as_validation
from stepup.experiment.rehearsal import GallerySize, Rehearsal
from stepup.experiment.scales import THRESHOLD, cosine_to_score
from stepup.experiment.scorer import Scorer, warn_of_blanks
from stepup.experiment.single_model import cautious_threshold, fit_scorer, lacks_people
from stepup.experiment.sources import EmbeddingSource, from_checkpoint, from_file
from stepup.experiment.system import System
from stepup.hardware import Hardware, find_hardware
from stepup.models.catalogue import RecipeLike, recipe_option
from stepup.models.checkpoint import Checkpoint, load_checkpoint, tensor_file
from stepup.models.embed import BATCH_SIZE
from submissions import Submission, write_submission
from submissions.provenance import submission_kind
from submissions.scales import real_to_score

# The 2026 winner's sizes for S-norm, and its two ways of scoring without it.
TOP_K = (100, 200, 400)
DIRECT = {"prototype": Scoring(), "nearest": Scoring(pool="max")}


@dataclass(frozen=True)
class Candidate:
    """One zip that was written.

    Attributes:
        name: Its way of scoring, such as "best" or "prototype".
        path: The zip.
        val_eer: Its EER on the validation people, in percent. None if nobody is known to be new to the model.
        threshold: The threshold in the zip.
        scoring: Only for "best": a description of the back end that was chosen.
        enrolled_fmr: Only for "best": the percentage of claims among the enrolled people that it accepts.
    """

    name: str
    path: Path
    val_eer: float | None
    threshold: float
    scoring: str | None = None
    enrolled_fmr: float | None = None


class SubmissionMaker:
    """Scores one source's embeddings of a competition, in any way."""

    def __init__(self, source: EmbeddingSource, dataset: Dataset, hardware: Hardware, origin: dict[str, Any]) -> None:
        self.source, self.hardware, self.origin = source, hardware, origin
        references, probes = dataset.competition()
        self.claims, self.claimed = competition_claims(references, probes), probes.person
        self.sides = references.side[self.claims.first_references]
        self.references, self.probes = source.embed(references), source.embed(probes)
        warn_of_blanks([self.references], [self.probes])
        self.rehearsal = None
        if len(source.held_out.people) >= 2:
            self.rehearsal = Rehearsal(source.held_out, GallerySize.of(references))
            self.held_out = source.embed(self.rehearsal.claim_set.strides)

    def _submission(self, scores: np.ndarray, threshold: float, held_out: np.ndarray | None, **more: Any) -> Submission:
        validation = None
        if self.rehearsal and held_out is not None and self.source.is_unseen:
            validation = as_validation([self.rehearsal.claim_set], held_out)
        provenance = self.origin | self.source.provenance | more
        return Submission(scores, threshold, provenance, validation=validation, claimed=self.claimed)

    def published(
        self, named: Mapping[str, Scoring], cohort: np.ndarray, threshold: float | None
    ) -> dict[str, Submission]:
        """The winner's ways of scoring: no whitening, and no adaptation."""
        backend, scorings, device = Backend(None, cohort), list(named.values()), str(self.hardware.device)
        found = backend.scores(self.references, self.probes, self.claims, scorings, device)
        if self.rehearsal:
            validated = backend.scores(self.held_out, self.held_out, self.rehearsal.claim_set.claims, scorings, device)
        unjudged, made = cannot_be_judged(self.references, self.probes, self.claims), {}
        for name, scoring in named.items():
            to_score = real_to_score if scoring.top_k else cosine_to_score
            held_out = to_score(validated[scoring]) if self.rehearsal else None
            chosen = threshold
            if chosen is None:
                assert self.rehearsal and held_out is not None
                labels = self.rehearsal.labels
                chosen = cautious_threshold(self.source, fit_threshold(labels, held_out), labels, held_out)
            scores = np.where(unjudged, 0.0, to_score(found[scoring]))
            made[name] = self._submission(scores, chosen, held_out, scoring=name, cohort=len(cohort))
        return made

    def best(self, backend: Backend) -> tuple[Submission, Scorer]:
        """As `run` would score a single member on a single fold."""
        assert self.rehearsal
        references, probes = backend.transform(self.references), backend.transform(self.probes)
        scorer, fold = fit_scorer(self.source, backend, self.rehearsal, self.held_out)
        scorer = scorer.adapt([references], self.claims.enrolments, sides=self.sides)
        scores, choice, name = scorer.scores([references], [probes], self.claims), scorer.choice, scorer.recipes[0]
        recorded = {"scoring": str(choice.picks[name].scoring), "enrolled_fmr": scorer.enrolled_fmr}
        return self._submission(scores, THRESHOLD, real_to_score(choice.margins_on(fold)), **recorded), scorer


def _write(name: str, path: Path, made: Submission) -> Candidate:
    write_submission(path, made)
    val_eer = eer(made.validation.labels, made.validation.scores) if made.validation else None
    about_best = (made.provenance["scoring"], made.provenance["enrolled_fmr"]) if name == "best" else ()
    return Candidate(name, path, val_eer, made.threshold, *about_best)


def _require_valid_options(threshold: float | None, batch_size: int) -> None:
    if batch_size < 1:
        raise InputError(f"--batch-size is {batch_size}, which is out of range", "Give 1 or more")
    if threshold is not None and not 0 <= threshold <= 1:
        raise InputError(f"the threshold {threshold} is outside [0, 1]", "Give one on the scores' scale, or none")


def _load(checkpoint: PathLike, recipe: RecipeLike | None, sample_size: Sequence[int] | None) -> Checkpoint:
    saved = load_checkpoint(checkpoint, recipe)
    if sample_size is not None and tuple(sample_size) != saved.recipe.view.size:
        cause = f"was trained at the sample size {as_option(saved.recipe.view.size)}, not {as_option(sample_size)}"
        raise InputError(cause, "Leave out --sample-size, which the checkpoint knows", checkpoint)
    return saved


def _rows_of(wanted: Strides, among: Strides) -> np.ndarray | None:
    """Find the `wanted` strides `among` others that are in the same order. Returns None if one is missing."""
    # The numbers of a stride's first and last foot are packed into one.
    all_keys, wanted_keys = (
        (strides.feet[:, 0].astype(np.int64) << 32) + strides.feet[:, -1] for strides in (among, wanted)
    )
    rows = np.flatnonzero(np.isin(all_keys, wanted_keys))
    return rows if len(rows) == len(wanted) else None


def make_submissions(
    dataset_root: PathLike,
    checkpoint: PathLike | None = None,
    output_dir: PathLike | None = None,
    *,
    embeddings: PathLike | None = None,
    val_people: str | Sequence[int] | None = None,
    top_k: Sequence[int] = TOP_K,
    cohort_size: int | None = None,
    threshold: float | None = None,
    batch_size: int = BATCH_SIZE,
    num_workers: int | None = None,
    device: str = "auto",
    float32: bool = False,
    recipe: RecipeLike | None = None,
    sample_size: Sequence[int] | None = None,
    seed: int = 0,
    compare: bool = True,
) -> list[Candidate]:
    """Write `best.zip`, and one zip for each of the 2026 winner's ways of scoring.

    Args:
        dataset_root: A data set with references and probes.
        checkpoint: A `best.pt` or `last.pt`, ours or the winner's. Give either this or `embeddings`.
        output_dir: The folder for the zips. Earlier zips of this command are removed from it.
        embeddings: An `.npz` file of embeddings from any model.
        val_people: Training people whom the model never saw. They set the thresholds. A checkpoint knows its own.
        top_k: The numbers of nearest cohort strides for the winner's S-norm.
        cohort_size: How many training strides form that cohort. None or 0 means all.
        threshold: It is used in place of a fitted one, in every zip but `best.zip`.
        batch_size: How many strides are embedded at once. It does not change the result.
        num_workers: How many workers prepare the data. By default, one per core.
        device: "auto", "cpu", "cuda", "cuda:1" and so on.
        float32: Turn mixed precision off.
        recipe: Needed only for a model or a view of your own.
        sample_size: If given, it must be the checkpoint's. The winner's command lines have this option.
        seed: It draws the cohort.
        compare: Refuse references and probes that seem mirrored, upside down or faulty beside the training data.

    Returns:
        The zips, starting with the lowest validation EER.

    Raises:
        InputError: If an input is wrong, the model has seen an enrolled person, or another file would be replaced.
    """
    model = checkpoint or embeddings
    if not model or (checkpoint and embeddings) or output_dir is None:
        raise InputError("one model and one folder are needed", "Give --checkpoint or --embeddings, and --output-dir")
    top_k, folder = sorted(set(top_k)), Path(output_dir)
    if not top_k or top_k[0] < 2 or (cohort_size or 2) < 2:
        raise InputError("a size is out of range", "Use a --top-k and a --cohort-size from 2")
    _require_valid_options(threshold, batch_size)
    named = DIRECT | {f"snorm_top{k}_{pool}": Scoring(None, k, pool) for k in top_k for pool in ("mean", "max")}
    kind, system_path = submission_kind("make-submissions"), folder / "best-system.pt"
    for name in ("best", *named):
        require_writable(folder / f"{name}.zip", kind)
    require_writable(system_path, tensor_file("system"))

    saved = _load(checkpoint, recipe, sample_size) if checkpoint else None
    dataset, hardware, people = load_dataset(dataset_root), find_hardware(device, float32), as_people(val_people)
    if saved:
        source = from_checkpoint(saved, model, dataset, hardware, people, batch_size, num_workers)
        if compare:
            require_resemblance(dataset)
    else:
        source = from_file(Path(model), dataset, people)
    cohort = source.training.sample(cohort_size or None, seed)
    if len(cohort) < 2 or (len(source.held_out.people) < 2 and threshold is None):
        raise lacks_people(model, dataset_root)
    if top_k[-1] > len(cohort) and top_k != list(TOP_K):
        warn(f"The cohort has {len(cohort)} strides, so any higher --top-k uses them all.")
    options: dict[str, Any] = {
        "dataset_root": dataset.root.resolve(),
        "checkpoint" if saved else "embeddings": Path(model),
    }
    options |= {"recipe": recipe and recipe_option(recipe), "val_people": as_option(people), "top_k": top_k}
    options |= {"cohort_size": cohort_size, "seed": seed, "threshold": threshold, "float32": float32}
    origin = record_origin(
        "make-submissions", options, dataset_key(dataset) if saved else source.provenance["embeddings"]
    )
    maker, of_cohort = SubmissionMaker(source, dataset, hardware, origin), source.embed(cohort)

    def embed_once(strides: Strides) -> np.ndarray:
        return source.embed(strides) if (rows := _rows_of(strides, cohort)) is None else of_cohort[rows]

    backend = fit_backend(source.training, embed_once, source.parts)
    if not hardware.is_main_process:
        return []
    made, system = maker.published(named, of_cohort, threshold), None
    if maker.rehearsal:
        best, scorer = maker.best(backend)
        made = {"best": best} | made
        seen = {"people": [*source.training.people, *source.held_out.people]}
        system = source.network and System([source.network], scorer, hardware, origin | seen)
    # Another model's zips must not be taken for this one's. Zips that the user has renamed are kept.
    earlier = [path for path in folder.glob("*.zip") if re.fullmatch(r"best|snorm_top\d+_(mean|max)", path.stem)]
    remove_own((path for path in earlier if path.stem not in made), kind)
    if system:
        system.save(system_path)
    else:
        remove_own([system_path], tensor_file("system"))
    candidates = [_write(name, folder / f"{name}.zip", one) for name, one in made.items()]
    return sorted(candidates, key=lambda candidate: round(candidate.val_eer or 0, 9))


def infer(
    dataset_root: PathLike,
    checkpoint: PathLike,
    output: PathLike,
    *,
    scoring: str = "prototype",
    threshold: float | None = None,
    val_people: str | Sequence[int] | None = None,
    batch_size: int = BATCH_SIZE,
    num_workers: int | None = None,
    device: str = "auto",
    float32: bool = False,
    recipe: RecipeLike | None = None,
    sample_size: Sequence[int] | None = None,
    compare: bool = True,
) -> Candidate | None:
    """Write one zip that is scored by plain cosines, as the 2026 winner's `infer` does.

    Args:
        dataset_root: A data set with references and probes.
        checkpoint: A `best.pt` or `last.pt`, ours or the winner's.
        output: The zip to write.
        scoring: "prototype" compares with the mean reference, and "nearest" with the most similar one.
        threshold: From 0 to 1. By default it is fitted on the validation people, who must then be embedded too.
        val_people: Training people whom the model never saw. A checkpoint knows its own.
        batch_size: How many strides are embedded at once. It does not change the result.
        num_workers: How many workers prepare the data. By default, one per core.
        device: "auto", "cpu", "cuda", "cuda:1" and so on.
        float32: Turn mixed precision off.
        recipe: Needed only for a model or a view of your own.
        sample_size: If given, it must be the checkpoint's.
        compare: Refuse references and probes that seem mirrored, upside down or faulty beside the training data.

    Returns:
        The zip. Under torchrun, all processes but the first return None.

    Raises:
        InputError: If an input is wrong, the model has seen an enrolled person, or another file would be replaced.
    """
    if scoring not in DIRECT:
        raise InputError(f"there is no scoring '{scoring}'", "Use prototype or nearest, or 'stepup make-submissions'")
    _require_valid_options(threshold, batch_size)
    require_writable(output, submission_kind("infer"))
    saved = _load(checkpoint, recipe, sample_size)
    dataset, hardware = load_dataset(dataset_root), find_hardware(device, float32)
    people = as_people(val_people)
    source = from_checkpoint(saved, checkpoint, dataset, hardware, people, batch_size, num_workers, threshold is None)
    if len(source.held_out.people) < 2 and threshold is None:
        raise lacks_people(checkpoint, dataset_root)
    if compare:
        require_resemblance(dataset)
    options: dict[str, Any] = {
        "dataset_root": dataset.root.resolve(),
        "checkpoint": Path(checkpoint),
        "scoring": scoring,
    }
    options |= {"recipe": recipe and recipe_option(recipe), "val_people": as_option(people), "threshold": threshold}
    origin = record_origin("infer", options | {"float32": float32}, dataset_key(dataset))
    maker = SubmissionMaker(source, dataset, hardware, origin)
    if not hardware.is_main_process:
        return None
    no_cohort = maker.probes[:0]
    made = maker.published({scoring: DIRECT[scoring]}, no_cohort, threshold)
    return _write(scoring, Path(output), made[scoring])
