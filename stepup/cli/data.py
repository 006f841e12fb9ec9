"""The commands that make data sets, and the command that shows or clears the cache."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

import stepup
from stepup.cli.options import Claims, DatasetRoot, Edition, Json, OutputDir, Seed
from stepup.cli.output import print_result

if TYPE_CHECKING:
    from stepup.data.holdout import Competition


def _show(made: "Competition", as_json: bool) -> None:
    if as_json:
        print_result(made)
        return
    people = f"{len(made.training_people)} training people, {len(made.enrolled)} enrolled"
    claims = f"{made.claims:,} claims ({made.genuine:,} genuine)"
    print(f"{made.root}: {people}, {len(made.distractors)} distractors, {claims}")
    print(f"Score a zip with: stepup score SUBMISSION.zip --truth '{made.truth}'")


def simulate(
    output_dir: OutputDir,
    people: Annotated[int, Option(help="The number of training people.")] = 24,
    test_people: Annotated[int, Option(help="The number of test people. A quarter are not enrolled.")] = 12,
    footsteps: Annotated[int, Option(help="Footsteps in each of a person's 16 trials.")] = 10,
    claims: Claims = 10_000,
    seed: Seed = 0,
    edition: Annotated[int, Option(help="2025 for single footsteps, 2026 for strides.")] = 2026,
    as_json: Json = False,
) -> None:
    """Write a data set of simulated people in the organisers' layout, with truth.

    Example: stepup simulate --output-dir sim --people 40
    """
    made = stepup.simulate(
        output_dir, people, test_people=test_people, footsteps=footsteps, claims=claims, seed=seed, edition=edition
    )
    _show(made, as_json)


def holdout(
    dataset_root: DatasetRoot,
    output_dir: OutputDir,
    test_people: Annotated[
        str | None, Option(help="The people to hold out, such as 121-150. Default: a random quarter.")
    ] = None,
    enrol_footwear: Annotated[
        str | None, Option(help="The footwear of the references, such as BF. Default: own shoes.")
    ] = None,
    enrol_speed: Annotated[str | None, Option(help="The speed of the references, such as W3. Default: W1.")] = None,
    references: Annotated[int | None, Option(min=1, help="Reference strides per person. Default: 5.")] = None,
    claims: Claims = 10_000,
    seed: Seed = 0,
    edition: Edition = None,
    as_json: Json = False,
) -> None:
    """Turn a training set into a local competition with known truth.

    Example: stepup holdout --dataset-root StepUP-P150 --output-dir local
    """
    made = stepup.holdout(
        dataset_root,
        output_dir,
        test_people=test_people,
        claims=claims,
        seed=seed,
        enrol_footwear=enrol_footwear,
        enrol_speed=enrol_speed,
        references=references,
        edition=edition,
    )
    _show(made, as_json)


def cache(
    clear: Annotated[bool, Option("--clear", help="Empty the cache. This is safe while jobs are running.")] = False,
    as_json: Json = False,
) -> None:
    """Show the folder and the size of the cache, or empty it.

    The cache holds prepared footsteps, embeddings and video signatures. Set STEPUP_CACHE to use another folder.

    Example: stepup cache --clear
    """
    from eval.support.cache import cache_bytes, cache_root, clear_cache

    if clear:
        clear_cache()
    if as_json:
        print_result({"path": cache_root(), "bytes": cache_bytes()})
    else:
        print(f"{cache_root()}: {cache_bytes() / 1e9:.2f} GB")
