"""Checksums of what an environment gives, by which a replayed episode is known to be the same."""

import struct
import zlib

import numpy as np

from sac_cli.state import Observation


def checksum(observation: Observation, reward: float = 0.0, terminated: bool = False) -> int:
    """Of every bit, with the reward, since that may be all that shows of a hidden goal."""
    return zlib.crc32(
        b"" if terminated else observation.tobytes(), zlib.crc32(struct.pack("<d", reward))
    )


def matches(
    saved: int, observation: Observation, reward: float = 0.0, terminated: bool = False
) -> bool:
    """Saves of format 3 and earlier hold a coarser checksum, which no migration can redo."""
    seen = b"" if terminated else observation.astype(np.float32).tobytes()
    coarse = zlib.crc32(seen, hash(reward) & 0xFFFFFFFF)
    return saved in (checksum(observation, reward, terminated), coarse)
