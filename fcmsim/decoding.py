"""From bytes to text, for data files and configs alike."""

import math

from fcmsim.common import InputError


def encoding_of(name: str, content: bytes, remedy: str) -> str:
    from charset_normalizer import from_bytes

    matches = from_bytes(
        content, threshold=math.inf, cp_isolation=["utf_8", "utf_16", "cp1251", "cp1252"]
    )
    # Its ranking is made for prose, and puts cp1252 first for a UTF-8 table with one "μ" in it.
    match = min(matches, key=lambda match: "utf_8" not in match.could_be_from_charset, default=None)
    if match is None:
        raise InputError(f"{name} is not text in UTF-8, UTF-16, cp1251 or cp1252. {remedy}")
    return match.encoding
