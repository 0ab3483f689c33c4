"""The order in which meters are drawn for the random sample."""

from hashlib import blake2b


def sample_rank(meter_id: str, seed: int = 0) -> int:
    """The smallest are drawn first, so a meter stays in the sample while others come and go."""
    return int.from_bytes(blake2b(f"{seed} {meter_id}".encode(), digest_size=7).digest())
