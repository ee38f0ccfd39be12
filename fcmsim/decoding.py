"""From bytes to text, for data files and configs alike."""

import codecs

from fcmsim.common import InputError

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1251", "cp1252"]


def encoding_of(name: str, content: bytes, remedy: str) -> str:
    import chardet

    # Rows of numbers would drown the evidence. UTF-16, with its zero bytes, has no ASCII lines.
    if b"\0" not in content[:8]:
        lines = content.rstrip(b"\0").splitlines(keepends=True)
        content = b"".join(line for line in lines if not line.isascii())
    found = chardet.detect(content, include_encodings=ENCODINGS)["encoding"]
    if found is None:
        raise InputError(f"{name} is not text in UTF-8, UTF-16, cp1251 or cp1252. {remedy}")
    return codecs.lookup(found).name
