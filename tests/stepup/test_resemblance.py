import numpy as np
import pytest

import stepup
from eval import InputError
from stepup.data.resemblance import compare_with_training


def stuck_row(stride):
    stride[:, :, 30] = 400
    return stride


FAULTS = {
    "left and right swapped": lambda stride: stride[::-1],
    "upside down": lambda stride: stride[:, :, ::-1, ::-1],
    "time running backwards": lambda stride: stride[:, ::-1],
    "right feet that are already mirrored": lambda stride: np.stack([stride[0], stride[1, ..., ::-1]]),
    "row 30 is loaded": stuck_row,
}


def change(root, part, how):
    path = next(root.glob(f"*/{part}_data.npz"))
    with np.load(path) as arrays:
        changed = {key: how(arrays[key]) for key in arrays}
    np.savez(path, **changed)


@pytest.mark.parametrize("cause", FAULTS)
def test_the_likely_cause_is_named(copy, cause):
    change(copy, "reference", FAULTS[cause])
    (fault,), _ = compare_with_training(stepup.load_dataset(copy))
    assert cause in fault.cause and fault.path.endswith("reference_data.npz")


def test_run_and_a_deep_check_stop_at_swapped_feet(copy, checkpoint, tmp_path, cli):
    change(copy, "probe", FAULTS["left and right swapped"])
    status, _, errors = cli("check", "--deep", "--dataset-root", copy)
    assert status == 1 and "swapped" in errors
    for refused in (
        lambda: stepup.run(copy, tmp_path / "run"),
        lambda: stepup.make_submissions(copy, checkpoint, tmp_path),
    ):
        with pytest.raises(InputError, match="swapped"):
            refused()
    assert stepup.run(copy, tmp_path / "run", recipes=["profile"], folds=2, members_at_once=1, compare=False).submission


def test_noise_and_gain_are_no_fault_and_another_unit_is_noted(copy):
    rng = np.random.default_rng(0)
    change(copy, "reference", lambda stride: (0.6 * stride + rng.normal(2, 3, stride.shape)).clip(0).astype("f"))
    assert compare_with_training(stepup.load_dataset(copy)) == ([], [])
    change(copy, "reference", lambda stride: stride / 10)
    faults, (note,) = compare_with_training(stepup.load_dataset(copy))
    assert not faults and "kPa" in note


def test_real_feet_pass(real_data):
    assert compare_with_training(stepup.load_dataset(real_data / "cadwalk/competition")) == ([], [])
