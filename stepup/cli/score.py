"""`stepup score`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from eval.support.console import note, print_json, print_table, warn
from stepup.cli.options import Json, Seed, Threshold


def score(
    submissions: Annotated[list[Path], Argument(metavar="SUBMISSION...", help="Zips, or plain files of scores.")],
    truth: Annotated[Path, Option(help="1 or 0 a line, or a table with a 'label' column.")],
    threshold: Threshold = None,
    by: Annotated[list[str] | None, Option(help="Break the figures down by this truth column. Repeatable.")] = None,
    report: Annotated[Path | None, Option(help="Write a self-contained HTML page here.")] = None,
    figures: Annotated[Path | None, Option(help="Save the plots in this folder, as PDF and PNG.")] = None,
    resamples: Annotated[int, Option(min=100, max=20_000, help="Bootstrap resamples.")] = 1000,
    seed: Seed = 0,
    json: Json = False,
) -> None:
    """Score submissions as the leaderboard does, with intervals and a paired comparison.

    Example: stepup score a.zip b.zip --truth truth.csv --by Footwear --report report.html
    """
    from submissions import leaderboard, summary

    results = leaderboard.score(submissions, truth, threshold, by or (), report, figures, resamples, seed)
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
    breakdowns = [summary.breakdown_table(results, column) for column in results[0]["by"]]
    for table in (*comparison, summary.threshold_table(results), *breakdowns):
        print()
        print_table(*table)
