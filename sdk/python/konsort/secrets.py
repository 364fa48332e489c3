"""Secret values that a plugin describes, and the host makes and keeps."""

import string
from dataclasses import dataclass


@dataclass(frozen=True)
class Random:
    """Characters that the host draws once."""

    length: int
    alphabet: str


@dataclass(frozen=True)
class SecretKey:
    """The value of a key of a Secret in the same plan."""

    secret: str
    key: str


SecretPart = str | Random | SecretKey


def password(length: int) -> list[SecretPart]:
    """Letters and digits. A letter comes first, so that it is never a number."""
    return [Random(1, string.ascii_letters), Random(length - 1, string.ascii_letters + string.digits)]
