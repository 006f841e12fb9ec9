"""`stepup score`: measure submissions against the truth."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from eval.groups import BANDS
from eval.support.console import note, print_json, print_table, warn
from stepup.cli.options import Json, Seed, Threshold


def claimed_ids(dataset_root: Path | None) -> list[int] | None:
    """Read the claimed ID of each probe, if a data set was given."""
    if dataset_root is None:
        return None
    from stepup.data.dataset import load_claims

    return load_claims(dataset_root)


def score(
    submissions: Annotated[list[Path], Argument(metavar="SUBMISSION...", help="Zips, or plain files of scores.")],
    truth: Annotated[
        Path | None,
        Option(
            help="A file with 1 or 0 per line, a trial list, or a table with a 'label' column. "
            "Leave it out if the first submission holds the labels too."
        ),
    ] = None,
    dataset_root: Annotated[
        Path | None, Option(help="The data set of the probes. Its claimed IDs give intervals over people.")
    ] = None,
    threshold: Threshold = None,
    by: Annotated[
        list[str] | None,
        Option(help="Give the results for each value of this column. Shoe,Speed crosses two columns. Can be repeated."),
    ] = None,
    participants: Annotated[
        Path | None,
        Option(
            help="A table of people, with more columns for --by. "
            "Default: participant_metadata.csv beside the truth or in the data set."
        ),
    ] = None,
    bands: Annotated[
        int, Option(min=0, help="How many bands a --by column of numbers is divided into. 0 keeps every value.")
    ] = BANDS,
    llr: Annotated[bool, Option("--llr", help="The scores are natural-log likelihood ratios: report Cllr.")] = False,
    report: Annotated[Path | None, Option(help="Write a self-contained HTML page here.")] = None,
    figures: Annotated[Path | None, Option(help="Save the plots in this folder, as PDF and PNG.")] = None,
    resamples: Annotated[
        int, Option(min=100, max=20_000, help="How many bootstrap resamples the intervals use.")
    ] = 1000,
    seed: Seed = 0,
    json: Json = False,
) -> None:
    """Score submissions as the leaderboard does, with intervals and a paired comparison.

    Example: stepup score a.zip b.zip --truth truth.csv --by Footwear --report report.html
    """
    from submissions import leaderboard, summary
    from submissions.conditions import find_participants

    results = leaderboard.score(
        submissions,
        truth,
        threshold,
        by or (),
        report,
        figures,
        resamples,
        seed,
        claimed=claimed_ids(dataset_root),
        participants=participants or find_participants((truth or submissions[0]).parent, dataset_root),
        bands=bands,
        llr=llr,
    )
    for result in results:
        for warning in result["warnings"]:
            warn(f"{result['name']}: {warning}.")
    for written in filter(None, (report, figures)):
        note(f"Wrote {written}")
    if json:
        print_json(results)
        return
    print_table(*summary.leaderboard_table(results))
    print(summary.interval_note(results))
    comparison = [summary.comparison_table(results)] if len(results) > 1 else []
    for table in (*comparison, summary.threshold_table(results)):
        print()
        print_table(*table)
    for column in results[0]["by"]:
        print()
        print_table(*summary.breakdown_table(results, column))
        for sentence in summary.breakdown_notes(results, column):
            print(sentence)
