"""Say what each regime is in an engineer's terms, and which follows which.

Whatever the features were, this goes by the episodes, the loads and the spectra alone.
"""

import numpy as np
import pandas as pd

from fcmsim.common.layout import Block, Table
from fcmsim.common.study import Study
from fcmsim.common.words import digits, duration, label
from fcmsim.io.cells import titled
from fcmsim.records.merging import combined

MOST_POWER = 0.8  # the middle share of a regime's power, whose band is given
MAX_REGIMES = 12  # more columns do not fit a page


def _visits(study: Study) -> pd.DataFrame:
    """A row for each stay in a regime, with the regime that it led to, or 0 before a gap.

    An unfamiliar stretch is part of the stay in its nearest regime.
    """
    table = study.episodes
    file, start, end = (table[name].astype(object) for name in ("file", "start", "end"))
    follows = file.eq(file.shift()) & start.eq(end.shift())
    stay = (~follows | table["cluster"].ne(table["cluster"].shift())).cumsum()
    visits = combined(table[["cluster", "seconds"]].assign(follows=follows), stay)
    return visits.assign(then=(visits["cluster"] * visits["follows"]).shift(-1, fill_value=0))


def _band(spectrum: pd.DataFrame) -> str:
    if len(spectrum) < 2:
        return ""
    hz = spectrum["hz"].to_numpy()
    power = np.cumsum(spectrum["median"].to_numpy() * np.gradient(hz))
    shares = np.array([1 - MOST_POWER, 1 + MOST_POWER]) / 2
    low, high = hz[np.searchsorted(power, power[-1] * shares)]
    return digits(low, 2) if low == high else f"{digits(low, 2)} to {digits(high, 2)}"


def _loads(study: Study) -> pd.DataFrame:
    """Each regime's RMS and level, in the one gauge where it differs most from the others."""
    loads = study.tables.get("clusters", study.summary).dropna(subset="channel")
    titles = map(titled, loads["channel"], loads["unit"].astype(object).fillna(""))
    loads = loads.assign(title=list(titles)).query("cluster > 0")
    stays = study.episodes.filter(regex="^(cluster$|seconds$|mean )")
    means = combined(stays, "cluster", "seconds").set_index("cluster").stack()
    keys = zip(loads["cluster"], loads["title"], strict=True)
    loads["level"] = [means.get((k, f"mean {title}"), np.nan) for k, title in keys]
    usual = loads.groupby("title")[["rms", "level"]].transform("mean")
    loads["apart"] = (loads[["rms", "level"]] - usual).abs().sum(axis=1) / usual["rms"]
    return loads.sort_values("apart", ascending=False).drop_duplicates("cluster").sort_index()


def described(study: Study) -> list[Block]:
    if "cluster_spectra" not in study.tables or study.episodes["cluster"].nunique() < 2:
        return []
    visits, spectra, rows = _visits(study), study.cluster_spectra, []
    for load in _loads(study).to_dict("records"):
        k, title = load["cluster"], load["title"]
        stays = visits["seconds"][visits["cluster"] == k]
        spectrum = spectra[(spectra["cluster"] == k) & (spectra["channel"] == title)]
        when = [f"{len(stays):,}", duration(stays.median())]
        what = [title, digits(load["level"]), digits(load["rms"]), _band(spectrum)]
        rows.append([label(k, load.get("name")), *when, *what])
    headings = ("cluster", "times", "usually for", "told by", "level", "RMS", "mostly Hz")
    return [Table("What the regimes are", [(heading,) for heading in headings], rows)] * bool(rows)


def succession(study: Study, names: dict[int, str]) -> list[Block]:
    changes = _visits(study).query("cluster > 0 and then > 0")
    numbers = [k for k in names if k]
    if not len(changes) or len(numbers) > MAX_REGIMES:
        return []
    counts = changes.value_counts(["cluster", "then"]).to_dict()
    rows = [
        [names[k], *("" if k == then else f"{counts.get((k, then), 0):,}" for then in numbers)]
        for k in numbers
    ]
    columns = [("from",), *(("times followed by", names[k]) for k in numbers)]
    return [Table("Which regime follows which", columns, rows)]
