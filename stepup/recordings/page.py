"""The pages on which a user checks an import."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from eval.report import Page
from eval.support.errors import InputError
from stepup.recordings.listing import storable
from stepup.recordings.picture import draw_recording
from stepup.recordings.trial import Row

FIRST_PAGE = "import.html"
# About 5 MB, which a browser still opens quickly.
FOOTSTEPS_PER_PAGE = 2000
LEGEND = (
    "Each panel is one pass, seen from above. Each box shows the FootstepID, L or R, and where the toes point. "
    "Left feet are blue, right feet orange, and excluded ones grey. To correct a step, edit Side or Exclude in the "
    "trial's metadata.csv. If every side is wrong, import again with --mirrored switched."
)


def count_reasons(rows: Sequence[Row]) -> Counter[str]:
    return Counter(str(row.step.excluded) for row in rows if row.step.excluded)


def list_reasons(reasons: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {reason}" for reason, count in reasons.items())


class ImportPages:
    """Collects the pictures of an import. The first page is saved last, because it starts with the summary."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.first = self.page = Page("Imported recordings", "import page")
        self.first.paragraph(LEGEND)
        self.name, self.pages, self.footsteps = FIRST_PAGE, 1, 0
        self.trials: list[list[object]] = []

    def _start_new_page(self) -> None:
        if self.page is not self.first:
            self.page.save(self.folder / self.name)
        self.pages, self.footsteps = self.pages + 1, 0
        self.name, self.page = f"import-{self.pages}.html", Page(f"Imported recordings, {self.pages}", "import page")
        self.page.paragraph(LEGEND)

    def add_trial(self, trial_name: str, rows: Sequence[Row], sources: Sequence[str], strides: int) -> None:
        if self.footsteps >= FOOTSTEPS_PER_PAGE:
            self._start_new_page()
        self.footsteps += len(rows)
        person = rows[0].walk.recording.person
        self.page.heading(f"Person {person}, in {trial_name}")
        by_source: dict[str, list[Row]] = {}
        for row, source in zip(rows, sources, strict=True):
            by_source.setdefault(source, []).append(row)
        for source, own in sorted(by_source.items()):
            steps = ", ".join(f"{row.footstep_id} {row.step.side}" for row in own if not row.step.excluded) or "none"
            excluded = ", ".join(f"{row.footstep_id} {row.step.excluded}" for row in own if row.step.excluded)
            self.page.figure(draw_recording(own), f"{source}. Kept: {steps}. Excluded: {excluded or 'none'}.")
        self.trials.append(
            [person, trial_name, len(by_source), len(rows), count_reasons(rows).total(), strides, self.name]
        )

    def save(self, settings: str, warnings: Sequence[str], skipped: Sequence[InputError]) -> None:
        if self.page is not self.first:
            self.page.save(self.folder / self.name)
        summary = Page(self.first.title, self.first.kind)
        summary.paragraph(settings)
        for sentence in [*warnings, *(f"Not imported: {fault}" for fault in skipped)]:
            summary.warning(storable(sentence))
        summary.table(["Person", "Trial", "Recordings", "Footsteps", "Excluded", "Strides", "Page"], self.trials)
        summary.extend(self.first)
        summary.save(self.folder / FIRST_PAGE)
