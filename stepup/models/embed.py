"""Computing the embeddings of strides with a model."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch

from eval.support.cache import ENTRY, cache_root
from eval.support.console import progress
from eval.support.errors import InputError
from eval.support.files import atomic_write, fingerprint
from stepup.data.fingerprints import strides_key
from stepup.data.strides import Strides
from stepup.hardware import Hardware, memory_advice, to_device
from stepup.models.checkpoint import weights_key
from stepup.models.prepared import Prepared
from stepup.models.recipe import FootModel, StrideModel, as_input, sample_output, to_embedding
from stepup.models.views import View

BATCH_SIZE = 128
# Embeddings are saved this many at a time, so that little is lost if the program is stopped.
BLOCK = 512


def _uses_low_precision(model: StrideModel, hardware: Hardware) -> bool:
    # Only such a model computes one stride at a time. Otherwise the batch size would change the rounding.
    return model.large_activations and hardware.device.type == "cpu"


def embed_arrays(model: StrideModel, footsteps: np.ndarray, feet: np.ndarray, hardware: Hardware) -> np.ndarray:
    """Embed the strides whose (left, right) places in the prepared `footsteps` are `feet`.

    A stride with a blank foot says nothing about who walked, and gets an embedding of zeros.
    """
    inputs, places = as_input(to_device(footsteps, hardware.device)), to_device(feet, hardware.device)
    model.to(hardware.device).eval()
    exact = torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False)
    with torch.no_grad(), exact, hardware.autocast(_uses_low_precision(model, hardware)):
        parts = model.join(model.foot(inputs)[places]) if isinstance(model, FootModel) else model(inputs[places])
    has_both_feet = inputs.flatten(1).any(1)[places].all(1)
    return to_embedding(parts).where(has_both_feet[:, None], 0).cpu().numpy()


def embed_rows(
    model: StrideModel, prepared: Prepared, rows: np.ndarray, hardware: Hardware, batch_size: int = BATCH_SIZE
) -> np.ndarray:
    """Embed some rows of prepared strides, each process taking its share."""
    if batch_size < 1:
        raise InputError(f"--batch-size is {batch_size}, which is out of range", "Give 1 or more")
    mine = rows[hardware.share(len(rows))]
    # A process with no share still has to learn the embedding's length.
    todo = mine if len(mine) else rows[:1]
    batches = []
    with memory_advice(batch_size):
        for start in range(0, len(todo), batch_size):
            footsteps, feet = np.unique(prepared.strides.feet[todo[start : start + batch_size]], return_inverse=True)
            feet = feet.reshape(-1, prepared.strides.feet_per_sample)
            batches.append(embed_arrays(model, prepared.take(footsteps), feet, hardware))
    embeddings = torch.from_numpy(np.concatenate(batches)[: len(mine)])
    return hardware.gather(embeddings.to(hardware.device), len(rows)).cpu().numpy()


def _saved_block(path: Path, hardware: Hardware) -> np.ndarray | None:
    try:
        block = np.load(path)
    except (OSError, ValueError, EOFError):
        block = None
    # Machines have caches of their own, and must agree on whether to compute.
    return None if hardware.total(torch.tensor(int(block is None), device=hardware.device)) else block


def embed_blocks(
    model: StrideModel,
    view: View,
    strides: Strides,
    hardware: Hardware,
    batch_size: int = BATCH_SIZE,
    saved: bool = True,
) -> Iterator[np.ndarray]:
    """Unit-length embeddings, a block at a time. If `saved`, each is computed once for these weights and strides."""
    prepared, folder = Prepared(strides, view), None
    if saved:
        precision = str(hardware.precision if _uses_low_precision(model, hardware) else torch.float32)
        inputs = (
            weights_key(model.state_dict()),
            sample_output(model, view, strides.feet_per_sample).round(decimals=3).tolist(),
            view.key,
            strides_key(strides),
        )
        folder = cache_root() / "embeddings" / fingerprint(precision, *inputs)
    with progress("Embedding", len(strides)) as advance:
        for start in range(0, len(strides), BLOCK):
            block = _saved_block(folder / f"{start}.npy", hardware) if folder else None
            if block is None:
                rows = np.arange(start, min(start + BLOCK, len(strides)))
                block = embed_rows(model, prepared, rows, hardware, batch_size)
                if folder and hardware.is_main_process:
                    with atomic_write(folder / f"{start}.npy", ENTRY) as stream:
                        np.save(stream, block)
            advance(len(block))
            yield block


def embed_strides(
    model: StrideModel,
    view: View,
    strides: Strides,
    hardware: Hardware,
    batch_size: int = BATCH_SIZE,
    saved: bool = True,
) -> np.ndarray:
    """As `embed_blocks`, in one array of shape (strides, features)."""
    return np.concatenate(list(embed_blocks(model, view, strides, hardware, batch_size, saved)))
