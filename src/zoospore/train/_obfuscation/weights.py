"""Obfuscating the checkpoints of a folder."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from zoospore._cell.cell import Cell
from zoospore._core import checks
from zoospore._eager.tensor.tensor import Tensor
from zoospore.train._files import open_records, read_records, write_records
from zoospore.train._obfuscation.plans import METADATA, Config, Operation, Secret, plan_for

Metadata = Mapping[str, Tensor | NDArray[np.generic]]


def _drawn(secret: Secret, scale: float) -> NDArray[np.generic]:
    # These are keys, so no seed of the program's may give them away.
    generator = np.random.default_rng()
    if not secret.is_permutation:
        return (scale ** generator.uniform(-1, 1, secret.shape)).astype(np.float32)
    if secret.shape not in (secret.shape[:1], secret.shape[:1] * 2):
        raise ValueError(f"The permutation {secret.name!r} must be a vector or a square, not {secret.shape}.")
    order = generator.permutation(secret.shape[0]).astype(np.int32)
    return order if len(secret.shape) == 1 else np.eye(len(order), dtype=np.int32)[order]


def _inverse(secret: Secret, value: NDArray[np.generic]) -> NDArray[np.generic]:
    if not secret.is_permutation:
        reciprocals: NDArray[np.generic] = np.reciprocal(value)
        return reciprocals
    return value.T.copy() if value.ndim == 2 else value.argsort().astype(np.int32)


def _secret(metadata: Metadata, name: str) -> Tensor:
    if name not in metadata:
        raise KeyError(f"The obfuscation needs the metadata {name!r}, but there is only {list(metadata)}.")
    return Tensor(metadata[name])


def transformed(value: Tensor, operations: Sequence[Operation], metadata: Metadata) -> Tensor:
    """In a product, an operand that names no metadata is the value."""
    for operation in operations:
        if operation.name == "permuate":
            value = value[_secret(metadata, operation.x)]
        elif operation.name == "mul":
            value = (value * _secret(metadata, operation.y)).astype(value.dtype)
        else:
            x, y = (
                _secret(metadata, name).astype(value.dtype) if name.startswith(METADATA) else value
                for name in (operation.x, operation.y)
            )
            value = (x.T if operation.transposes_x else x) @ (y.T if operation.transposes_y else y)
    return value


def _folder(argument: str, path: str | os.PathLike[str]) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"For 'obfuscate_ckpt', '{argument}' must be a str, but got {path!r}.")
    if not Path(path).is_dir():
        raise ValueError(
            f"For 'obfuscate_ckpt', '{argument}' must be a folder, but {os.fspath(path)!r} is not."
        )
    return Path(path)


def obfuscate_ckpt(
    network: Cell,
    ckpt_files: str | os.PathLike[str],
    target_modules: Sequence[str] | None = None,
    obf_config: Config | None = None,
    saved_path: str | os.PathLike[str] = "./",
    obfuscate_scale: float = 100,
) -> dict[str, NDArray[np.generic]]:
    """Writes `name_obf.ckpt` for each `name.ckpt` in the folder and its sub-folders; returns the metadata.

    Random factors lie between `1 / obfuscate_scale` and `obfuscate_scale`.
    """
    plan = plan_for(network, target_modules, obf_config)
    source, target = _folder("ckpt_files", ckpt_files), _folder("saved_path", saved_path)
    if checks.number_in("obfuscate_ckpt", "obfuscate_scale", obfuscate_scale, 1) == 1:
        raise ValueError("For 'obfuscate_ckpt', 'obfuscate_scale' must be more than 1.")
    paths = sorted(
        p for p in (*source.glob("*.ckpt"), *source.glob("*/*.ckpt")) if not p.stem.endswith("_obf")
    )
    metadata = {secret.name: _drawn(secret, obfuscate_scale) for secret in plan.secrets}
    unseen = set(plan.weights)
    for path in paths:
        unseen.difference_update(open_records(path))
    if unseen:
        raise ValueError(f"For 'obfuscate_ckpt', no checkpoint in {str(source)!r} has {min(unseen)!r}.")
    for path in paths:
        records = read_records(path)
        for name in plan.weights.keys() & records.keys():
            plain = Tensor(records[name])
            hidden = transformed(plain, plan.weights[name], metadata)
            if (plain.isfinite().all() & ~hidden.isfinite().all()).item():
                raise ValueError(f"For 'obfuscate_ckpt', {name!r} overflows. Lower 'obfuscate_scale'.")
            records[name] = hidden.asnumpy()
        folder = target / path.parent.relative_to(source)
        folder.mkdir(exist_ok=True)
        write_records(folder / f"{path.stem}_obf.ckpt", records)
    return {
        each.name: _inverse(each, metadata[each.name]) if each.is_inverted else metadata[each.name]
        for each in plan.secrets
        if each.is_returned
    }
