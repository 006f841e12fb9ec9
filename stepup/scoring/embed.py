"""Strides to embeddings."""

import io
from dataclasses import astuple

import numpy as np
import torch

from eval.console import progress
from eval.files import atomic_write, cache_root, fingerprint
from stepup.data.cache import Prepared, strides_key
from stepup.data.strides import Strides
from stepup.data.views import VERSION, View
from stepup.hardware import Hardware, memory_advice
from stepup.models.recipe import FootModel, StrideModel, as_input, to_embedding
from stepup.training.batches import to_device
from stepup.training.checkpoint import weights_key

BATCH_SIZE = 128
# Embeddings are saved this many at a time, so a kill loses little.
BLOCK = 1024


def _narrow(model: StrideModel, hardware: Hardware) -> bool:
    # Elsewhere a batch's size would change the rounding, and so the scores.
    return model.heavy and hardware.device.type == "cpu"


def embed_arrays(model: StrideModel, footsteps: np.ndarray, feet: np.ndarray, hardware: Hardware) -> np.ndarray:
    """Embed the strides whose (left, right) places in the prepared `footsteps` are `feet`."""
    inputs, places = as_input(to_device(footsteps, hardware.device)), to_device(feet, hardware.device)
    model.to(hardware.device).eval()
    with torch.no_grad(), hardware.autocast(_narrow(model, hardware)):
        parts = model.join(model.foot(inputs)[places]) if isinstance(model, FootModel) else model(inputs[places])
    return to_embedding(parts).cpu().numpy()


def embed_rows(
    model: StrideModel, prepared: Prepared, rows: np.ndarray, hardware: Hardware, batch_size: int = BATCH_SIZE
) -> np.ndarray:
    """Embed some rows of prepared strides, each process taking its share."""
    mine = rows[hardware.share(len(rows))]
    # A process with no share still has to learn the embedding's length.
    todo, batches = mine if len(mine) else rows[:1], []
    with memory_advice(batch_size):
        for start in range(0, len(todo), batch_size):
            footsteps, feet = np.unique(prepared.strides.feet[todo[start : start + batch_size]], return_inverse=True)
            batches.append(embed_arrays(model, prepared.take(footsteps), feet.reshape(-1, 2), hardware))
    embeddings = torch.from_numpy(np.concatenate(batches)[: len(mine)])
    return hardware.gather(embeddings.to(hardware.device), len(rows)).cpu().numpy()


def embed(
    model: StrideModel,
    view: View,
    strides: Strides,
    hardware: Hardware,
    batch_size: int = BATCH_SIZE,
    workers: int | None = None,
) -> np.ndarray:
    """Unit-length embeddings, computed once for these weights and strides and then read from the cache."""
    precision = str(hardware.precision if _narrow(model, hardware) else torch.float32)
    key = fingerprint(weights_key(model.state_dict()), VERSION, astuple(view), precision, strides_key(strides))
    prepared, result = None, None
    with progress("Embedding", len(strides)) as advance:
        for start in range(0, len(strides), BLOCK):
            rows = np.arange(start, min(start + BLOCK, len(strides)))
            path = cache_root() / "embeddings" / key / f"{start}.npy"
            try:
                block = np.load(path)
            except (OSError, ValueError, EOFError):
                block = None
            # Machines have caches of their own, and must agree on whether to compute.
            if hardware.total(torch.tensor(int(block is None), device=hardware.device)) or block is None:
                prepared = prepared or Prepared(strides, view, workers)
                block = embed_rows(model, prepared, rows, hardware, batch_size)
                if hardware.leads:
                    buffer = io.BytesIO()
                    np.save(buffer, block)
                    with atomic_write(path) as stream:
                        stream.write(buffer.getbuffer())
            if result is None:
                result = np.empty((len(strides), block.shape[1]), np.float32)
            result[rows] = block
            advance(len(rows))
    assert result is not None
    return result
