"""Naming the walker in new recordings."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from eval.matching.gallery import RESTORE
from eval.support.console import progress
from eval.support.errors import InputError
from eval.support.files import PathLike
from eval.support.names import spelling_key
from stepup.models.catalogue import RecipeLike
from stepup.recognition.answers import Answer, Identification, PassAnswer
from stepup.recognition.footsteps import Sources, embed_walk, list_recordings, row_width
from stepup.recognition.gallery import Gallery, load_gallery
from stepup.recognition.link import linked_system
from stepup.recognition.matching import JudgedStep, Matcher
from stepup.recordings.frames import Recording
from stepup.recordings.mat import Mat

# Each pass of a recording: where and when it was, and its footsteps.
Passes = list[tuple[PassAnswer, list[JudgedStep]]]


def _enrolled_name(claim: str, enrolled: Gallery, path: PathLike) -> str:
    spelled = {spelling_key(name): name for name in enrolled.people}
    if spelling_key(claim) not in spelled:
        raise InputError(f"holds no enrolled person called {claim[:40]!r}", "See the names with 'stepup list'", path)
    return spelled[spelling_key(claim)]


class _Identifier:
    def __init__(self, matcher: Matcher, mat: Mat, claim: str | None, threshold: float | None) -> None:
        self.matcher, self.mat, self.claim, self.threshold = matcher, mat, claim, threshold

    def _combine(self, judged: list[JudgedStep]) -> Answer:
        answer = self.matcher.combine(judged)
        return answer if self.threshold is None else replace(answer, threshold=self.threshold)

    def passes(self, recording: Recording) -> Passes:
        walk, found = embed_walk(self.matcher.system, recording, self.mat), []
        self.mat = walk.mat  # A unit that had to be guessed serves all further recordings.
        judged = dict(zip(walk.steps, self.matcher.judge(walk.embedded), strict=True))
        for _, group in groupby(walk.steps, lambda step: step.pass_id):
            steps = list(group)
            first, last = min(step.contact.start for step in steps), max(step.contact.end for step in steps)
            frames, seconds = (int(first) + 1, int(last) + 1), (first / self.mat.hz, (last + 1) / self.mat.hz)
            answer = self._combine(own := [judged[step] for step in steps])
            found.append((PassAnswer(answer.ranking, answer.threshold, recording, frames, seconds, len(steps)), own))
        return found

    def answer(self, passes: Passes) -> Identification:
        answer, walkers = self._combine([step for _, steps in passes for step in steps]), [one for one, _ in passes]
        first = walkers[0].recording
        return Identification(answer.ranking, answer.threshold, str(first.path), first.array, walkers, self.claim)

    def failure(self, source: Recording | InputError, error: InputError) -> Identification:
        file, array = (str(source.path), source.array if isinstance(source, Recording) else None)
        return Identification([], None, file, array, claim=self.claim, error=error)

    def answers(self, listed: list[Recording | InputError], together: bool) -> Iterator[Identification]:
        gathered: Passes = []
        failures = []
        with progress("Identifying", len(listed)) as advance:
            for done, source in enumerate(listed, 1):
                try:
                    if isinstance(source, InputError):
                        raise source
                    gathered += self.passes(source)
                except InputError as error:
                    failures.append(self.failure(source, error))
                advance(1)
                if not together or done == len(listed):
                    yield from [self.answer(gathered), *failures] if gathered else failures
                    gathered, failures = [], []


def identify(
    recordings: Sources,
    gallery: PathLike,
    *,
    claim: str | None = None,
    together: bool = False,
    threshold: float | None = None,
    mat: Mat | None = None,
    system: PathLike | None = None,
    recipes: Sequence[RecipeLike] = (),
) -> list[Identification]:
    """Name the walker in each raw recording, or call them unknown. All usable footsteps of a recording count.

    Args:
        recordings: A file, a folder, a manifest or a `Recording`; or a list of those.
        gallery: A file made by `enrol`.
        claim: An enrolled person's name. Each answer is then `accepted` only if it names this person.
        together: All the recordings show one person, as a plate's single steps may. They get one answer.
        threshold: Name the best match whenever its score is above this. It replaces the rule that turns strangers away.
        mat: The settings of the recordings, if they are not those that the gallery remembers.
        system: Where the gallery's system now is, if it has moved.
        recipes: Those of the system's recipes that have a model or a view of your own.

    Returns:
        One `Identification` per recording. With `together`, one for all, and then one for each recording that failed.

    Raises:
        InputError: The gallery, its system, a manifest or the claim cannot be used. A recording that fails has the
            `error` in its answer instead.
    """
    enrolled = load_gallery(gallery)
    if not enrolled.people:
        raise InputError("holds no enrolled person", "Add someone with 'stepup enrol'", gallery)
    if threshold is not None and not math.isfinite(threshold):
        raise InputError(f"the threshold is {threshold}", "Give a finite number")
    claim, listed = None if claim is None else _enrolled_name(claim, enrolled, gallery), list_recordings(recordings)
    loaded, _ = linked_system(enrolled.system, gallery, system, recipes)
    if enrolled.contents.enrolled.vectors.shape[1] != row_width(loaded):
        raise InputError("is damaged (its embeddings do not fit its system)", RESTORE, gallery)
    matcher = Matcher(loaded, enrolled.contents.enrolled, enrolled.contents.background)
    return list(_Identifier(matcher, mat or enrolled.mat, claim, threshold).answers(listed, together))
