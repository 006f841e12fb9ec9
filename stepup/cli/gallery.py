"""The commands that enrol people from a pressure mat, and name them."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

import stepup
from eval.support.console import note, print_json, print_table, warn
from eval.support.errors import InputError
from stepup.cli.options import Json
from stepup.cli.recordings import FramesLast, Mirrored, Unit

if TYPE_CHECKING:
    from stepup.recognition.answers import Identification
    from stepup.recognition.gallery import Gallery
    from stepup.recordings.mat import Mat

GalleryFile = Annotated[Path, Option(help="The gallery file.")]
CellMm = Annotated[
    str | None,
    Option(metavar="ROWS,COLUMNS", help="Millimetres between rows, and between columns. Default: the gallery's."),
]
Hz = Annotated[float | None, Option(help="Frames per second. Default: the gallery's.")]
Recipes = Annotated[
    list[str] | None, Option(help="The file of your own recipe, if the system uses one. Repeat it for several.")
]


def _chosen_mat(
    gallery: Path, cell_mm: str | None, hz: float | None, unit: str | None, mirrored: bool, frames_last: bool
) -> "Mat | None":
    """Return the gallery's settings, changed by the options. Return None if no option was given."""
    from stepup.recordings.mat import Mat, parse_cell_mm

    if (cell_mm, hz, unit, mirrored, frames_last) == (None, None, None, False, False):
        return None
    cells = None if cell_mm is None else parse_cell_mm(cell_mm)
    held = stepup.load_gallery(gallery).mat if gallery.exists() else None
    if held and cells in (None, held.cell_mm):
        flags = held.mirrored or mirrored, held.frames_last or frames_last
        return Mat(held.cell_mm, held.hz if hz is None else hz, unit or held.unit, *flags)
    # Another cell size means another mat, so none of the gallery's settings apply.
    if cells is None or hz is None:
        raise InputError("has no settings for this mat", "Give both --cell-mm and --hz", gallery)
    return Mat(cells, hz, unit, mirrored, frames_last)


def enrol(
    sources: Annotated[
        list[Path],
        Argument(
            metavar="SOURCE...",
            help="A folder with one subfolder per person, or a manifest. With --name, that person's recordings.",
        ),
    ],
    gallery: GalleryFile,
    system: Annotated[
        Path | None, Option(help="A system.pt, or with --dataset-root a checkpoint. Default: the gallery's.")
    ] = None,
    cell_mm: CellMm = None,
    hz: Hz = None,
    unit: Unit = None,
    mirrored: Mirrored = False,
    frames_last: FramesLast = False,
    name: Annotated[str | None, Option(help="Enrol one or more recordings under this name.")] = None,
    background: Annotated[
        bool, Option("--background", help="Add these people as examples of strangers. They are never named.")
    ] = False,
    dataset_root: Annotated[
        Path | None, Option(help="The data set that trained the checkpoint. A system is saved beside the gallery.")
    ] = None,
    recipe: Recipes = None,
    as_json: Json = False,
) -> None:
    """Add people to a gallery file, from raw recordings. The gallery remembers its system and the mat's settings.

    Example: stepup enrol recordings --system run/system.pt --gallery people.gallery --cell-mm 7.62,5.08 --hz 126
    """
    from eval.matching.enrolment import counts_text
    from eval.support.errors import abbreviate

    mat = _chosen_mat(gallery, cell_mm, hz, unit, mirrored, frames_last)
    done = stepup.enrol(
        sources, gallery, system, mat, name=name, background=background, dataset_root=dataset_root, recipes=recipe or ()
    )
    held = done.gallery
    if mat and not mat.unit and held.mat.unit != "kPa":
        warn(f"The values cannot be in kPa, so --unit {held.mat.unit} was assumed. The gallery keeps it.")
    for error in done.failures:
        warn(f"Not enrolled: {error}")
    if few := done.need_more_steps:
        warn(f"These people have fewer than two footsteps of one foot, and will often be unknown: {abbreviate(few)}.")
    if as_json:
        print_json(done.as_dict())
    else:
        print(counts_text(done, "Recordings"))
        print(f"{gallery} holds {held.recordings} recordings of {len(held.listing())} people.")
        print(f"It needs its system, {held.system.path}")
    if done.left_out:
        note(f"Error: no usable recording of {abbreviate(done.left_out)}. Record them again; the others are enrolled.")
    if done.left_out or done.unreadable:
        raise Exit(1)


def _print_answer(answer: "Identification", top: int) -> None:
    from eval.matching.answers import ranking_text

    recordings = list(dict.fromkeys(walker.recording for walker in answer.walkers))
    title = str(recordings[0]) + (f" and {len(recordings) - 1} more" if len(recordings) > 1 else "")
    verdict = answer.name or "unknown"
    if answer.claim:
        verdict = f"{'accepted' if answer.accepted else 'rejected'} as {answer.claim}, score {answer.claim_score:.3f}"
    print(f"{title}: {verdict} (threshold {answer.threshold:.3f})")
    print(ranking_text(answer, top))
    if len(answer.walkers) > 1:
        for walker in answer.walkers:
            place = walker.recording if len(recordings) > 1 else "{:.1f} to {:.1f} s".format(*walker.seconds)
            print(f"      {place}: {walker.name or 'unknown'}")


def identify(
    recordings: Annotated[list[Path], Argument(metavar="RECORDING...", help="Raw recordings, folders or manifests.")],
    gallery: GalleryFile,
    claim: Annotated[str | None, Option(metavar="NAME", help="Verify that the walker is this person.")] = None,
    together: Annotated[
        bool, Option("--together", help="Give one answer for all the recordings, which show one person.")
    ] = False,
    top: Annotated[int, Option(min=1, help="How many names to rank.")] = 5,
    threshold: Annotated[
        float | None, Option(help="Name the best match if it scores above this. Strangers may then be named.")
    ] = None,
    system: Annotated[Path | None, Option(help="Where the gallery's system is now, if it has moved.")] = None,
    cell_mm: CellMm = None,
    hz: Hz = None,
    unit: Unit = None,
    mirrored: Mirrored = False,
    frames_last: FramesLast = False,
    recipe: Recipes = None,
    as_json: Json = False,
) -> None:
    """Name the walker in each raw recording, or say 'unknown'. With --claim, accept or reject one name.

    Example: stepup identify visitor.npz --gallery people.gallery
    """
    mat = _chosen_mat(gallery, cell_mm, hz, unit, mirrored, frames_last) if gallery.exists() else None
    answers = stepup.identify(
        recordings,
        gallery,
        claim=claim,
        together=together,
        threshold=threshold,
        mat=mat,
        system=system,
        recipes=recipe or (),
    )
    if as_json:
        print_json([answer.as_dict(top) for answer in answers])
    for answer in answers:
        if answer.error:
            note(f"Error: {answer.error}")
        elif not as_json:
            _print_answer(answer, top)
    if any(answer.error for answer in answers):
        raise Exit(1)


def _print_people(gallery: "Gallery", as_json: bool) -> None:
    if as_json:
        print_json(gallery.listing())
    else:
        print_table(["Name", "Role", "Recordings", "Footsteps"], [list(row.values()) for row in gallery.listing()])


def list_people(gallery: GalleryFile, as_json: Json = False) -> None:
    """List the people in a gallery.

    Example: stepup list --gallery people.gallery
    """
    _print_people(stepup.load_gallery(gallery), as_json)


def remove(
    names: Annotated[list[str], Argument(metavar="NAME...")], gallery: GalleryFile, as_json: Json = False
) -> None:
    """Remove people and their footsteps from a gallery, and list who is left.

    Example: stepup remove Ann --gallery people.gallery
    """
    _print_people(stepup.remove(names, gallery), as_json)
