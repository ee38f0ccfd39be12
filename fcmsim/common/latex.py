"""Write text and tables as LaTeX, for the packages `booktabs`, `adjustbox` and `longtable`.

A short table is a float, which `adjustbox` shrinks if it is too wide. A long one is a `longtable`,
which breaks over pages.
"""

import re
from itertools import count

MAX_CELL = 34  # letters; a longer text is wrapped, so that it leaves room for other columns
MAX_WAITING = 12  # floats in a row. LaTeX gives up if it has to hold many for later pages

Headings = list[list[tuple[str, int, int]]]  # rows of texts, each with its first column and span
Cells = list[tuple[str, bool]]  # a row's texts, and whether each is bold
Part = tuple[Headings, list[Cells]]  # those of a table's columns that fit side by side

_SMALL = r"\footnotesize\setlength{\tabcolsep}{4pt}"
_FILLERS = {"the", "and", "with", "over", "against", "its"}  # words that a label does without
_ESCAPES = str.maketrans(
    {mark: "\\" + mark for mark in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "^": r"\^{}", "~": r"\textasciitilde{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "]": "{]}", "*": "{*}"}
    | {"±": r"$\pm$", "×": r"$\times$", "−": "$-$", "µ": r"$\mu$", "†": r"$^\dagger$"}
)


def _as_a_power(number: re.Match[str]) -> str:
    factor = "" if number[1] == "1" else rf"{number[1]}{{\times}}"
    return f"${factor}10^{{{int(number[2])}}}$"


def escaped(text: str) -> str:
    """Users' text stays text. A number such as 1e-05 becomes a power of ten."""
    text = re.sub("-(?=-)", "-{}", text.translate(_ESCAPES))  # or a flag's -- becomes a dash
    text = re.sub(r"(?<![^ (])-(?=\d)", "$-$", text)
    return re.sub(r"(?<![\w.])(\d(?:\.\d+)?)e([+-]\d+)\b", _as_a_power, text)


def breakable(text: str) -> str:
    """A long word, such as a path, may break anywhere."""

    def pieces(word: str) -> str:
        return r"\allowbreak{}".join(map(escaped, re.findall(".{1,8}", word)))

    words = text.split(" ")
    return " ".join(pieces(word) if len(word) > MAX_CELL else escaped(word) for word in words)


def paragraph(text: str) -> str:
    return f"{{\\sloppy {breakable(text)}\\par}}"


def _cell(text: str, bold: bool = False) -> str:
    if len(text) > MAX_CELL:
        return rf"\parbox[t]{{17em}}{{\raggedright {breakable(text)}\strut}}"
    return rf"\textbf{{{escaped(text)}}}" if bold else escaped(text)


def _tabular(part: Part, keys: int) -> tuple[str, str, str]:
    """The alignment of the columns, the headings with their rules, and the rows."""
    (*upper, names), rows = part
    above = [
        [
            rf"\multicolumn{{{n}}}{{c}}{{{_cell(text)}}}" if text else "&" * (n - 1)
            for text, _, n in level
        ]
        for level in upper
    ]
    heads = [*above, [_cell(name) for name, _, _ in names]]
    body = [[_cell(*cell) for cell in row] for row in rows]
    top, bottom = ("".join(" & ".join(row) + " \\\\\n" for row in half) for half in (heads, body))
    alignment = "@{}" + "l" * keys + "r" * (len(names) - keys) + "@{}"
    return alignment, f"\\toprule\n{top}\\midrule\n", f"{bottom}\\bottomrule\n"


def caption(title: str, label: str) -> str:
    return rf"\caption{{{breakable(title)}}}\label{{{label}}}"


def floating(heading: str, parts: list[Part], keys: int) -> str:
    """A table that a page can hold, under the `heading` that `caption` gives."""
    boxes = [
        "\\begin{adjustbox}{max width=\\linewidth,max totalheight=0.8\\textheight}\n"
        f"\\begin{{tabular}}{{{alignment}}}\n{head}{body}\\end{{tabular}}\n\\end{{adjustbox}}\n"
        for alignment, head, body in (_tabular(part, keys) for part in parts)
    ]
    begin = f"\\begin{{table}}[htbp]\n\\centering\\sloppy{heading}\n\\smallskip{_SMALL}\n"
    return begin + "\\par\\medskip\n".join(boxes) + r"\end{table}"


def over_pages(heading: str, parts: list[Part], keys: int) -> str:
    """A longer table. Its headings stand on every page, and its parts share one number."""
    tables = []
    for alignment, head, body in (_tabular(part, keys) for part in parts):
        tables.append(
            f"{{{_SMALL}\n\\begin{{longtable}}{{{alignment}}}\n{heading} \\\\\n"
            f"{head}\\endfirsthead\n{head}\\endhead\n{body}\\end{{longtable}}}}"
        )
        heading = r"\caption[]{Continued.}"
    return "\n\\addtocounter{table}{-1}\n".join(tables)


def in_batches(blocks: list[str]) -> list[str]:
    """With a page break after every so many blocks, which may all be floats."""
    return [
        block + "\n\\clearpage" * (number % MAX_WAITING == 0)
        for number, block in enumerate(blocks, 1)
    ]


def unique_label(title: str, taken: set[str]) -> str:
    """From the title's first words, and different from those that are `taken`, to which it adds."""
    words = re.findall("[a-z0-9]{3,}", re.split("[;:(]", title.lower())[0])
    stem = label = "-".join([word for word in words if word not in _FILLERS][:3]) or "table"
    for number in count(2):
        if label not in taken:
            break
        label = f"{stem}:{number}"
    taken.add(label)
    return label
