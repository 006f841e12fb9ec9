"""`stepup fuse`: combine several submissions into one."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from eval.support.console import print_json, print_table, warn
from eval.support.errors import InputError
from eval.support.files import refuse_overwrite, require_writable
from stepup.cli.options import Json, Threshold

# The weight that the 2026 winner gave to the weaker of two models.
SECONDARY_WEIGHT = 0.115
USAGE = "Give either A.zip B.zip... with --weights, or --primary A.zip --secondary B.zip with --secondary-weight"


def fuse(
    output: Annotated[Path, Option(help="The zip to write.")],
    inputs: Annotated[
        list[Path] | None, Argument(metavar="SUBMISSION...", help="Two or more zips, or plain files of scores.")
    ] = None,
    weights: Annotated[
        list[float] | None,
        Option(
            help="One weight per input, as in 0.7 0.3. Default: fitted on validation scores, or equal without them."
        ),
    ] = None,
    method: Annotated[
        str | None, Option(help="zscore, rank or logistic. Default: zscore, or rank with --primary or --ties.")
    ] = None,
    primary: Annotated[Path | None, Option(help="The stronger of two inputs to fuse by rank.")] = None,
    secondary: Annotated[Path | None, Option(help="The weaker of those two inputs.")] = None,
    secondary_weight: Annotated[
        float | None, Option(min=0, max=1, help=f"The weight of --secondary. Default: {SECONDARY_WEIGHT}.")
    ] = None,
    ties: Annotated[
        str | None, Option(help="How to rank equal scores: average (the default), or ordinal for row order.")
    ] = None,
    threshold: Threshold = None,
    dev_truth: Annotated[Path | None, Option(help="The truth of a development set to fit the weights on.")] = None,
    dev_scores: Annotated[
        list[Path] | None, Option(help="An input's scores on that set. Repeat it for each input, in their order.")
    ] = None,
    json: Json = False,
) -> None:
    """Fuse submissions into one, with a threshold that fits the fused scores.

    Example: stepup fuse a.zip b.zip c.zip --output fused.zip

    Example: stepup fuse --primary a.zip --secondary b.zip --output fused.zip
    """
    import submissions
    from submissions import summary
    from submissions.provenance import submission_kind

    if primary and secondary and not inputs and not weights:
        paths, method = [primary, secondary], method or "rank"
        should_fit = secondary_weight is None and (method == "logistic" or dev_truth is not None)
        share = SECONDARY_WEIGHT if secondary_weight is None else secondary_weight
        shares = None if should_fit else [1 - share, share]
    elif primary or secondary or secondary_weight is not None:
        raise InputError("the two ways to name the inputs are mixed or incomplete", USAGE)
    else:
        paths, shares = inputs or [], weights or None
    if len(paths) < 2:
        raise InputError("fusion needs at least two inputs", USAGE)
    refuse_overwrite(output, [*paths, *(dev_scores or [])])
    require_writable(output, submission_kind("fuse"))

    fused = submissions.fuse(paths, shares, method, ties, threshold, dev_truth, dev_scores or ())
    submissions.write_submission(output, fused)
    for message in fused.notes:
        warn(f"{message}.")
    if json:
        print_json({"output": str(output), "threshold": fused.threshold, **fused.provenance, "warnings": fused.notes})
        return
    print_table(*summary.weights_table(fused.provenance))
    print("", *summary.fusion_sentences(fused.provenance, fused.threshold), f"Wrote {output}", sep="\n")
