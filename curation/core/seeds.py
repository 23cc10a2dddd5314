"""Randomness as a hash of a seed and a name, so that no order of work can change it."""

from collections.abc import Iterable
from hashlib import blake2b

import numpy as np
from numpy.typing import NDArray


def draw(*parts: object) -> int:
    """A uniform 63-bit number for these parts, such as (seed, "shuffle", sample_id)."""
    text = "\0".join(map(str, parts)).encode(errors="surrogateescape")
    return int.from_bytes(blake2b(text, digest_size=8).digest(), "little") >> 1


def draws(seed: int, purpose: str, names: Iterable[object]) -> NDArray[np.int64]:
    """`draw(seed, purpose, name)` for each name. Different purposes give unrelated orders."""
    prefix = f"{seed}\0{purpose}\0"
    return np.fromiter((draw(f"{prefix}{name}") for name in names), dtype=np.int64)
