"""Results as text for the terminal."""

from collections.abc import Sequence

from eval.matching.answers import ranking_text
from eval.support.console import format_interval, note, print_table, warn
from gaitvideo.recognition.answers import Identification
from gaitvideo.recognition.results import METRICS, Findings, count_range
from gaitvideo.recognition.strangers import RATES

MAX_PRINTED_GROUPS = 40


def _with_interval(rate: float, interval: tuple[float, float]) -> str:
    return f"{rate:.1f} ({format_interval(interval, decimals=1)})"


def warn_about(evaluation: Findings) -> None:
    for error in evaluation.failures.values():
        warn(f"counted as an error: {error}")
    for remark in evaluation.notes:
        warn(remark)


def print_evaluation(evaluation: Findings) -> None:
    rows = [
        [
            result.protocol,
            result.classifier,
            count_range(result.choices),
            *(_with_interval(result.metrics[key], result.intervals[key]) for key in METRICS),
        ]
        for result in evaluation.results
    ]
    print_table(["Protocol", "Classifier", "People", *METRICS.values()], rows)
    failed = f"{len(evaluation.failures)} of {len(evaluation.clips)} clips failed"
    print(f"Percent, with 95% intervals over people; {evaluation.design}; {failed}.")
    print("People: how many each probe was compared with.\n\nProbed groups, with knn:")
    header, groups = evaluation.group_table()
    print_table(header, groups[:MAX_PRINTED_GROUPS])
    if len(groups) > MAX_PRINTED_GROUPS:
        print(f"... and {len(groups) - MAX_PRINTED_GROUPS} more, which --json and --report give.")
    if open_set := evaluation.open_set:
        print(f"\nThe decisions of identify, with {count_range(open_set.people_enrolled)} of the people enrolled:")
        cells = [_with_interval(rate, interval) for rate, interval in open_set.rates.values()]
        print_table(list(RATES.values()), [cells])


def warn_if_crowded(clip: object) -> None:
    warn(f"{clip} seems to show more than one walker. The most prominent was used.")


def report_problems(answers: Sequence[Identification]) -> None:
    for answer in answers:
        if answer.error:
            note(f"Error: {answer.error}")


def print_identifications(answers: Sequence[Identification], top: int) -> None:
    for answer in answers:
        if not answer.error:
            print(f"{answer.clip}: {answer.name or 'unknown'} (threshold {answer.threshold:.3f})")
            print(ranking_text(answer, top))
            if len(answer.walkers) > 1:
                for walker in answer.walkers:
                    times = "{:.1f} to {:.1f} s (frames {}-{})".format(*walker.seconds, *walker.frames)
                    print(f"      {times}: {walker.name or 'unknown'}")
