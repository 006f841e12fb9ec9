"""Naming the walker in new recordings."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from eval.matching.answers import Answer, require_ready_to_identify
from eval.matching.gallery import RESTORE
from eval.support.console import progress
from eval.support.errors import InputError
from eval.support.files import PathLike
from eval.support.names import spelling_key
from stepup.models.catalogue import RecipeLike
from stepup.recognition.answers import Identification, PassAnswer
from stepup.recognition.footsteps import Sources, embed_walk, list_recordings, row_width
from stepup.recognition.gallery import FORMAT, Gallery, load_gallery
from stepup.recognition.link import linked_system
from stepup.recognition.matching import JudgedStep, Matcher
from stepup.recordings.frames import Recording
from stepup.recordings.mat import Mat

# The answer for each pass over the mat, with the footsteps from which it was made.
Passes = list[tuple[PassAnswer, list[JudgedStep]]]


def _enrolled_name(claim: str, enrolled: Gallery, path: PathLike) -> str:
    spelled = {spelling_key(name): name for name in enrolled.people}
    if spelling_key(claim) not in spelled:
        raise InputError(f"holds no enrolled person called {claim[:40]!r}", "See the names with 'stepup list'", path)
    return spelled[spelling_key(claim)]


class _Identifier:
    """Turns recordings into answers, with the options of one call of `identify`."""

    def __init__(self, matcher: Matcher, mat: Mat, claim: str | None, threshold: float | None) -> None:
        self.matcher, self.mat, self.claim, self.threshold = matcher, mat, claim, threshold

    def _combine(self, judged: list[JudgedStep]) -> Answer:
        answer = self.matcher.combine(judged)
        return answer if self.threshold is None else replace(answer, threshold=self.threshold)

    def passes(self, recording: Recording) -> Passes:
        walk = embed_walk(self.matcher.system, recording, self.mat)
        self.mat = walk.mat  # If the unit had to be guessed, all further recordings use the same guess.
        found = []
        judged = dict(zip(walk.steps, self.matcher.judge(walk.embedded), strict=True))
        for _, group in groupby(walk.steps, lambda step: step.pass_id):
            steps = list(group)
            first, last = min(step.contact.start for step in steps), max(step.contact.end for step in steps)
            frames = int(first) + 1, int(last) + 1
            seconds = first / self.mat.hz, (last + 1) / self.mat.hz
            own = [judged[step] for step in steps]
            answer = self._combine(own)
            found.append((PassAnswer(answer.ranking, answer.threshold, recording, frames, seconds, len(steps)), own))
        return found

    def answer(self, passes: Passes) -> Identification:
        answer = self._combine([step for _, steps in passes for step in steps])
        walkers = [pass_answer for pass_answer, _ in passes]
        first = walkers[0].recording
        return Identification(answer.ranking, answer.threshold, str(first.path), first.array, walkers, self.claim)

    def failure(self, source: Recording | InputError, error: InputError) -> Identification:
        array = source.array if isinstance(source, Recording) else None
        return Identification([], None, str(source.path), array, claim=self.claim, error=error)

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
                    if gathered:
                        yield self.answer(gathered)
                    yield from failures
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
    """Name the walker in each raw recording, or answer "unknown". All usable footsteps of a recording are used.

    Args:
        recordings: A file, a folder, a manifest or a `Recording`; or a list of those.
        gallery: A file made by `enrol`.
        claim: An enrolled person's name. Each answer is then `accepted` only if it names this person.
        together: Whether all the recordings show one person and get one answer. Use it for single steps on a plate.
        threshold: Name the best match whenever its score is above this. It replaces the rule that rejects strangers.
        mat: The settings of the recordings, if they are not those that the gallery remembers.
        system: Where the gallery's system now is, if it has moved.
        recipes: Your own recipes, if the system uses a model or a view that is not built in.

    Returns:
        One `Identification` per recording. With `together`, one for all, and then one for each recording that failed.

    Raises:
        InputError: If the gallery, its system, a manifest, the claim or the threshold cannot be used. A recording that
            cannot be used raises nothing; its answer has an `error`.
    """
    enrolled = load_gallery(gallery)
    require_ready_to_identify(enrolled.contents, threshold, gallery, FORMAT)
    if claim is not None:
        claim = _enrolled_name(claim, enrolled, gallery)
    listed = list_recordings(recordings)
    loaded, _ = linked_system(enrolled.system, gallery, system, recipes)
    if enrolled.contents.enrolled.vectors.shape[1] != row_width(loaded):
        raise InputError("is damaged (its embeddings do not fit its system)", RESTORE, gallery)
    matcher = Matcher(loaded, enrolled.contents.enrolled, enrolled.contents.background)
    return list(_Identifier(matcher, mat or enrolled.mat, claim, threshold).answers(listed, together))
