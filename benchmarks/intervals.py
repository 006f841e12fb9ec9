"""How often the 95% intervals contain the true rate, and how wide they are, on simulated people.

    python benchmarks/intervals.py [--draws 500] [--worlds tuning|checking] [--people 4 5 8 15 30 40]

A world is a simulated population, and each draw is a new group of people from it. The true rate is that of a very large
group. The width is the mean width of the intervals, divided by that of the ideal interval. The ideal interval holds the
central 95% of the measured rates, so only a simulation can know it. The constants in `eval.limits` were chosen on the
tuning worlds alone.
"""

import argparse
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import eval
from eval.arrays import Flags, Floats, Indices
from eval.bootstrap import estimate

KEYS = ("eer", "fmr", "fnmr")
RESAMPLES = 200
GENUINE_SHARE = 0.26  # As in the claim lists of `stepup holdout`.
# The size of the group that gives the true rates. The odd count keeps the curve from running along 1% FMR.
TRUTH_PEOPLE, TRUTH_CLAIMS = 500_000, 2_000_001
Effect = Callable[[np.random.Generator, int], Floats]


def normal(spread: float) -> Effect:
    return lambda rng, people: rng.normal(0, spread, people)


def rare(share: float, shift: float) -> Effect:
    """A share of the people differ greatly from the rest."""
    return lambda rng, people: rng.normal(0, 0.3, people) + shift * (rng.random(people) < share)


def skewed(scale: float) -> Effect:
    return lambda rng, people: scale * (1 - rng.exponential(size=people))


def heavy_tailed(scale: float) -> Effect:
    return lambda rng, people: scale * rng.standard_t(3, people)


@dataclass(frozen=True)
class World:
    """A population. Scores have unit noise, and each person shifts their own genuine and impostor scores."""

    gap: float  # Between the mean genuine and the mean impostor score.
    genuine_effect: Effect
    impostor_effect: Effect
    claims_per_person: int = 200
    threshold_share: float = 0.5  # Where the threshold lies between the means of the two classes.
    pair_spread: float = 0.0  # Some pairs of people look alike.
    imbalance: float = 0.0  # The log-normal spread of how many claims a person makes.

    @property
    def threshold(self) -> float:
        return self.gap * self.threshold_share

    def claims(self, people: int, count: int, rng: np.random.Generator) -> tuple[Flags, Indices, Indices]:
        activity = rng.lognormal(0, self.imbalance, people)
        walker = rng.choice(people, count, p=activity / activity.sum())
        labels = rng.random(count) < GENUINE_SHARE
        labels[:2] = True, False  # Both classes must occur.
        someone_else = (walker + rng.integers(1, people, count)) % people
        return labels, walker, np.where(labels, walker, someone_else)

    def scores(self, people: int, walker: Indices, claimed: Indices, rng: np.random.Generator) -> Floats:
        ease, likeness = self.genuine_effect(rng, people), self.impostor_effect(rng, people)
        pair = np.unique(np.minimum(walker, claimed) * people + np.maximum(walker, claimed), return_inverse=True)[1]
        impostor = likeness[walker] + likeness[claimed] + rng.normal(0, self.pair_spread, len(pair))[pair]
        return rng.normal(np.where(walker == claimed, self.gap + ease[walker], impostor))

    def truth(self) -> dict[str, float]:
        rng = np.random.default_rng(0)
        labels, walker, claimed = self.claims(TRUTH_PEOPLE, TRUTH_CLAIMS, rng)
        return eval.leaderboard_metrics(labels, self.scores(TRUTH_PEOPLE, walker, claimed, rng), self.threshold)


WORLDS = {
    "tuning": {
        "no person effect": World(2.8, normal(0), normal(0)),
        "moderate": World(3.0, normal(0.6), normal(0.3)),
        "strong": World(4.0, normal(1.2), normal(0.6)),
        "strong, few errors": World(6.5, normal(1.0), normal(0.5)),
        "strong, many claims": World(3.0, normal(1.0), normal(0.5), claims_per_person=700),
        "few claims": World(3.0, normal(0.6), normal(0.3), claims_per_person=20),
        "very strong": World(5.0, normal(1.8), normal(0.8)),
        "one in ten fails": World(4.5, rare(0.1, -3.0), rare(0.1, 1.5)),
        "one in twenty fails": World(5.0, rare(0.05, -5.0), normal(0.3)),
        "skewed": World(4.0, skewed(1.0), normal(0.4), claims_per_person=400),
    },
    "checking": {
        "heavy tails": World(4.0, heavy_tailed(0.7), heavy_tailed(0.3), claims_per_person=300),
        "one in four differs": World(3.8, rare(0.25, -2.0), normal(0.5), claims_per_person=120),
        "look-alike pairs": World(4.0, normal(0.8), normal(0.2), pair_spread=1.0),
        "unequal claims": World(3.5, normal(0.9), normal(0.4), imbalance=1.0),
        "strict threshold": World(3.5, normal(0.8), normal(0.5), threshold_share=0.85),
        "weak system": World(1.2, normal(0.8), normal(0.4), claims_per_person=80),
    },
}


def measure(world: World, truth: dict[str, float], people: int, draws: int) -> list[str]:
    """Coverage and width of each figure, then how often two equally good systems are called clearly different."""
    rng = np.random.default_rng(people)
    measured, ends, verdicts = [], [], []
    for _ in range(draws):
        labels, walker, claimed = world.claims(people, people * world.claims_per_person, rng)
        first, second = ((world.scores(people, walker, claimed, rng), world.threshold) for _ in range(2))
        known, half_known = (estimate(labels, [first, second], ids, claimed, RESAMPLES) for ids in (walker, None))
        misses = 100.0 * (first[0][labels] < world.threshold)
        measured.append([*(known[0].measured[key] for key in KEYS), misses.mean()])
        ends.append([*(known[0].interval(key) for key in KEYS), eval.mean_interval(misses, walker[labels], RESAMPLES)])
        verdicts.append([one.minus(other, "eer").is_clear for one, other in (known, half_known)])
    low, high = np.moveaxis(ends, 2, 0)
    true = [truth[key] for key in (*KEYS, "fnmr")]
    coverage = 100 * ((low <= true) & (true <= high)).mean(axis=0)
    widths = (high - low).mean(axis=0) / np.ptp(np.quantile(measured, [0.025, 0.975], axis=0), axis=0)
    cells = [f"{covered:.1f} ({width:.1f}x)" for covered, width in zip(coverage, widths, strict=True)]
    return [*cells, *(f"{100 * share:.1f}" for share in np.mean(verdicts, axis=0))]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--draws", type=int, default=500)
    parser.add_argument("--worlds", choices=list(WORLDS), nargs="+", default=list(WORLDS))
    parser.add_argument("--only", help="The name of one population.")
    parser.add_argument("--people", type=int, nargs="+", default=[4, 5, 8, 15, 30, 40])
    options = parser.parse_args()
    print("| World | People | EER | FMR | FNMR | `mean_interval` | False verdicts | With claimed IDs only |")
    print("| --- " * 8 + "|")
    for kind in options.worlds:
        for name, world in WORLDS[kind].items():
            if options.only not in (None, name):
                continue
            truth = world.truth()
            for people in options.people:
                cells = [name, str(people), *measure(world, truth, people, options.draws)]
                print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
