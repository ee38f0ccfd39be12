"""The rows of delimited text, parsed by pandas a few megabytes at a time on several threads."""

import io
import re
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import IO, Any

import pandas as pd

from fcmsim.common import InputError, plural
from fcmsim.data.readers.layout import Layout

CHUNK = 1 << 22  # characters
LEAST_ROWS = 500  # of a chunk, so that a wide table does not pay for its columns over and over
DEBRIS = "\0\x1a"  # what a loss of power, or DOS, leaves at the end of a file
MOST_THREADS = 4  # beyond which decoding, on the main thread, cannot keep up


def _pieces(text: IO[str], size: int) -> Iterator[bytes]:
    while piece := text.read(size):
        parts = [piece, text.readline()]
        if '"' in piece or '"' in parts[1]:  # do not stop inside a quoted cell
            quotes = sum(part.count('"') for part in parts)
            while quotes % 2 and len(parts) < 1000 and parts[-1]:
                parts.append(text.readline())
                quotes += parts[-1].count('"')
        yield "".join(parts).rstrip(DEBRIS).encode()


def _checked(name: str, parsing: Future[pd.DataFrame], line: int, width: int) -> pd.DataFrame:
    try:
        chunk = parsing.result()
    except pd.errors.ParserError as error:
        if found := re.search(r"(in line|at row) (\d+)", str(error)):
            line += int(found[2]) - (found[1] == "in line")
        cause = "a quote that is never closed" if "EOF" in str(error) else "too many cells"
        raise InputError(f"{name}, line {line} has {cause}.") from error
    chunk.index += line
    if (extra := chunk.iloc[:, width:].notna().to_numpy()).any():
        raise InputError(
            f"{name}, line {chunk.index[extra.any(axis=1).argmax()]} has more than "
            f"{plural(width, 'cell')}. Is there a stray separator or a decimal comma?"
        )
    return chunk.iloc[:, :width]


def chunks(
    name: str, text: IO[str], layout: Layout, jobs: int, **columns: Any
) -> Iterator[pd.DataFrame]:
    """In order, with line numbers for an index. `columns` tells pandas what some of them hold."""
    width, line = len(layout.titles), layout.first_line
    for _ in range(line - 1):
        text.readline()
    # Spare columns catch the cells of an overlong row, which pandas can otherwise drop unsaid.
    spare = max(width, *(row.fields for row in layout.sample)) + 1

    def parse(piece: bytes) -> pd.DataFrame:
        return pd.read_csv(
            io.BytesIO(piece),
            sep=r"\s+" if layout.separator == " " else layout.separator,
            decimal=layout.decimal,
            names=range(spare),
            index_col=False,
            keep_default_na=False,
            na_values=[""],
            skip_blank_lines=False,
            skipinitialspace=True,
            low_memory=False,
            **columns,
        )

    threads = min(jobs, MOST_THREADS)
    parsing: deque[Future[pd.DataFrame]] = deque()
    pieces = _pieces(text, max(CHUNK, 16 * LEAST_ROWS * width))
    with ThreadPoolExecutor(threads) as pool:
        while True:
            while len(parsing) <= threads and (piece := next(pieces, None)):
                parsing.append(pool.submit(parse, piece))
            if not parsing:
                return
            chunk = _checked(name, parsing.popleft(), line, width)
            line += len(chunk)
            yield chunk
