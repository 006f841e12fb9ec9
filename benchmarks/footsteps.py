"""The cost of each footstep command and library call at three sizes, and of each stage beside its plain baseline.

    python benchmarks/footsteps.py WORK_FOLDER [stages] [small] [usual] [full]

With no part named, all run, in about a quarter of an hour. It needs Linux or macOS, and 20 GB of disk.
"""

import os
import resource
import shutil
import subprocess
import sys
import time
import zipfile
import zlib
from collections.abc import Callable
from functools import partial
from pathlib import Path

from full_size import write_full_size

SIZES = {"small": (6, 300), "usual": (30, 1000), "full": (150, 10_000)}
TIMED_STEPS = 250


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def disk(folder: Path) -> float:
    return sum(path.stat().st_size for path in folder.rglob("*")) / 1e9


def process(*arguments: object) -> str:
    """Seconds and peak memory of a whole Python process."""
    started = time.perf_counter()
    child = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"failed: {arguments}")
    gigabytes = usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
    return f"{time.perf_counter() - started:.1f} s, {gigabytes:.2f} GB"


def data_set(work: Path, size: str) -> Path:
    if not (work / size / "truth.csv").exists():
        shutil.rmtree(work / size, ignore_errors=True)
        write_full_size(work / size, *SIZES[size])
    return work / size


def commands(work: Path, size: str) -> None:
    root, out = data_set(work, size), work / "out"
    data, model, zips = ["--dataset-root", root], out / "command" / "best.pt", out / "zips"
    views = "[stepup.find_recipe(name).view for name in ('force', 'compact', 'temporal')]"
    prepare = f"d = stepup.load_dataset(root); prepared.prepare([d.training, *d.competition()], {views})"
    jobs = [
        ("check", ["check", *data], "stepup.check_dataset(root)"),
        (
            "prepare what `run` needs",
            None,
            f"from stepup.models import prepared; {prepare}",
        ),
        (
            "train compact, 200 steps",
            ["train", *data, "--recipe", "compact", "--max-steps", 200, "--output-dir", model.parent],
            "stepup.train(root, out / 'library', 'compact', max_steps=200)",
        ),
        (
            "make-submissions",
            ["make-submissions", *data, "--checkpoint", model, "--output-dir", zips],
            "stepup.make_submissions(root, out / 'library/best.pt', out / 'zips')",
        ),
        (
            "infer",
            ["infer", *data, "--checkpoint", model, "--threshold", 0.7, "--output", out / "a.zip"],
            "stepup.infer(root, out / 'library/best.pt', out / 'b.zip', threshold=0.7)",
        ),
        (
            "embed",
            ["embed", *data, "--checkpoint", model, "--output", out / "a.npz"],
            "stepup.embed(root, out / 'library/best.pt', out / 'b.npz')",
        ),
        (
            "holdout, 100 claims",
            ["holdout", *data, "--output-dir", out / "h1", "--claims", 100],
            "stepup.holdout(root, out / 'h2', claims=100)",
        ),
        (
            "simulate, 5 footsteps a trial",
            ["simulate", "--output-dir", out / "s1", "--people", SIZES[size][0], "--footsteps", 5, "--test-people", 2],
            f"stepup.simulate(out / 's2', {SIZES[size][0]}, footsteps=5, test_people=2)",
        ),
        (
            "the shortest run",
            ["run", *data, "--output-dir", out / "r1", "--minutes", 0.01],
            "stepup.run(root, out / 'r2', 0.01)",
        ),
        ("report", ["report", out / "r1", "--output-dir", out / "t1"], "stepup.report(out / 'r2', out / 't2')"),
        (
            "inspect",
            ["inspect", *data, "--probe", 0, "--output", out / "a.html"],
            "stepup.inspect(root, out / 'b.html', probe=0)",
        ),
    ]
    shutil.rmtree(out, ignore_errors=True)
    shutil.rmtree(work / "cache", ignore_errors=True)
    start = f"import stepup; from pathlib import Path; root = Path({str(root)!r}); out = Path({str(out)!r}); "
    print(f"\n| {size} | Command | Library | Cache after |\n|" + " --- |" * 4)
    for name, command, call in jobs:
        by_command = process("-m", "stepup", *command) if command else "-"
        if name == "make-submissions":
            # Both interfaces trained the same weights, so the second would find the first's embeddings.
            shutil.rmtree(work / "cache" / "embeddings")
        print(f"| {name} | {by_command} | {process('-c', start + call)} | {disk(work / 'cache'):.2f} GB |", flush=True)


def _inflate(archive: Path) -> None:
    raw = archive.read_bytes()
    for member in zipfile.ZipFile(archive).infolist():
        start = member.header_offset + 30 + len(member.filename)
        zlib.decompress(raw[start : start + member.compress_size], -15, member.file_size)


def _training_rate(job: tuple[Path, str]) -> float:
    """Strides per second of one member on one thread, with loading and augmentation."""
    import stepup
    from stepup.hardware import find_hardware
    from stepup.training.stepper import Stepper

    recipe = stepup.find_recipe(job[1])
    stepper = Stepper(recipe, stepup.load_dataset(job[0]).training, find_hardware("cpu"), 0)
    stepper(0, recipe.lr)
    return TIMED_STEPS * recipe.batch_size / seconds(lambda: [stepper(step, recipe.lr) for step in range(TIMED_STEPS)])


def stages(work: Path) -> None:
    import numpy as np
    import torch
    from baselines import PlainReference, plain_cohort_statistics, plain_stride
    from pytorch_metric_learning.losses import CircleLoss

    import stepup
    from eval.matching.cohort import cohort_statistics
    from eval.matching.vectors import unit
    from eval.support.cache import clear_cache
    from stepup.data.parallel import in_processes, in_threads, usable_cores
    from stepup.hardware import find_hardware
    from stepup.models.catalogue import find_recipe
    from stepup.models.embed import embed_rows
    from stepup.models.prepared import Prepared, prepare
    from stepup.training.batches import Loader
    from stepup.training.learner import Learner

    def row(name: str, ours: float, plain: float, measure: str = "strides/s") -> None:
        gain = ours / plain if measure.endswith("/s") else plain / ours
        print(f"| {name} | {ours:,.1f} {measure} | {plain:,.1f} | {gain:,.2f}x |", flush=True)

    def rate(count: int, work: Callable[[], object], repeats: int = 1) -> float:
        """After one run to warm up."""
        finish = torch.cuda.synchronize if hardware.device.type == "cuda" else int
        work()
        finish()
        started = time.perf_counter()
        for _ in range(repeats):
            work()
        finish()
        return count * repeats / (time.perf_counter() - started)

    hardware, rng, reference = find_hardware(), np.random.default_rng(0), find_recipe("reference")
    strides = stepup.load_dataset(data_set(work, "small")).training
    clear_cache()
    print(f"\n| Stage, on {hardware} | Ours | Plain | Gain |\n|" + " --- |" * 4)
    views = [find_recipe(name).view for name in ("force", "compact", "temporal")]
    inflating = seconds(partial(in_threads, "Inflating", _inflate, [source.path for source in strides.sources]))
    row("Preparing 96 trials for `run`, beside zlib alone", seconds(lambda: prepare([strides], views)), inflating, "s")
    row("The same for the reference recipe", seconds(lambda: prepare([strides], [reference.view])), inflating, "s")

    prepared = Prepared(strides, reference.view)
    loader = Loader(prepared, hardware)
    loaded = rate(128, lambda: loader(rng.integers(len(strides), size=128)), 20)
    for name, whole, repeats in (("the winner's", True, 5), ("the organisers'", False, 50)):
        row(
            f"Reference loader, beside {name}",
            loaded,
            rate(1, partial(plain_stride, strides.sources[0].path, 0, 1, whole), repeats),
        )

    batch, people = loader(np.arange(128)), torch.arange(128, device=hardware.device) // 4
    learner, plain = Learner(reference, 32, 0, hardware), PlainReference().to(hardware.device)
    optimiser, loss = torch.optim.Adam(plain.parameters(), 1e-4), CircleLoss(m=0.25, gamma=256)

    def plain_step(count: int) -> None:
        optimiser.zero_grad()
        loss(plain(batch[:count].float()), people[:count]).backward()
        optimiser.step()

    def plain_embedding(count: int) -> None:
        with torch.no_grad():
            plain(batch[:count].float())

    stepped = rate(128, lambda: learner.step(batch, people))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    row(f"Reference step of 128 ({peak:.1f} GB), beside steps of 8", stepped, rate(8, partial(plain_step, 8), 3))
    separate = np.flatnonzero(strides.independent)[:64]
    embedded = rate(64, partial(embed_rows, learner.model, prepared, separate, hardware))
    row("Reference embedding, beside batches of 8", embedded, rate(8, partial(plain_embedding, 8), 3))

    for name in ("compact", "compact-small", "temporal"):
        rates = in_processes("Training", _training_rate, [(data_set(work, "small"), name)] * usable_cores())
        print(f"| `{name}` training, one member per core | {sum(rates):,.0f} strides/s | | |", flush=True)

    probes, cohort = (unit(rng.standard_normal((count, 512), np.float32)) for count in (10_000, 135_000))
    ours = seconds(lambda: cohort_statistics(probes, cohort, (100, 200, 400), str(hardware.device)))
    plainly = 10 * seconds(lambda: [plain_cohort_statistics(probes[:1000], cohort, k) for k in (100, 200, 400)])
    row("S-norm, 10,000 x 135,000, three k; plain on a tenth, scaled", ours, plainly, "s")


def main(work: Path, parts: list[str]) -> None:
    os.environ["STEPUP_CACHE"] = str(work / "cache")
    # Stages go last, since a child process starts from its parent's peak memory.
    for part in sorted(parts or [*SIZES, "stages"], key="stages".__eq__):
        if part == "stages":
            stages(work)
        else:
            commands(work, part)


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve(), sys.argv[2:])
