"""Results as text for the terminal."""

from collections.abc import Sequence

from eval.support.console import note, print_table, warn
from gaitvideo.recognition.evaluation import Evaluation
from gaitvideo.recognition.identification import Identification
from gaitvideo.recognition.results import METRICS


def warn_about(evaluation: Evaluation) -> None:
    for error in evaluation.failures.values():
        warn(f"counted as an error: {error}")
    for remark in evaluation.notes:
        warn(remark)


def print_evaluation(evaluation: Evaluation) -> None:
    rows = [
        [
            result.protocol,
            result.classifier,
            *("{:.1f} ({:.1f}-{:.1f})".format(result.metrics[key], *result.intervals[key]) for key in METRICS),
        ]
        for result in evaluation.results
    ]
    print_table(["Protocol", "Classifier", *METRICS.values()], rows)
    failed = f"{len(evaluation.failures)} of {len(evaluation.clips)} clips failed"
    print(f"Percent, with 95% intervals over people. Split by {evaluation.split_by or 'recording'}; {failed}.")


def warn_if_crowded(clip: object) -> None:
    warn(f"{clip} seems to show more than one walker. The most prominent was used.")


def report_problems(answers: Sequence[Identification]) -> None:
    for answer in answers:
        if answer.error:
            note(f"Error: {answer.error}")
        elif answer.other_walkers:
            warn_if_crowded(answer.clip)


def print_identifications(answers: Sequence[Identification], top: int) -> None:
    for answer in answers:
        if not answer.error:
            print(f"{answer.clip}: {answer.name or 'unknown'} (threshold {answer.threshold:.3f})")
            for rank, (name, score) in enumerate(answer.ranking[:top], 1):
                print(f"{rank:4}. {score:6.3f}  {name}")
