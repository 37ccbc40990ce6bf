"""The sizes past which a user's data is refused at once, because it would not fit in 8 GB."""

LIMITS = {
    "images": 100_000,
    "labels or classes": 1_500,
    "features": 8_192,
    "feature values": 310_000_000,
    "bytes of arrays": 2_600_000_000,
    "cells": 50_000_000,
    "bytes of text": 100_000_000,
    "bytes of JSON": 600_000_000,
}


def check_limit(source: object, amount: int, what: str) -> None:
    """Refuse `amount` of `what`, one of the `LIMITS`, when it is too much."""
    limit = LIMITS[what]
    if amount > limit:
        raise ValueError(f"{source} has {amount:,} {what}, past the limit of {limit:,}.")
