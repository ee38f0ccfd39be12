"""Say how a study was made: its settings, versions and sources.

A source is cited in parentheses, by the words that `sources.bib` knows it by.
"""

from collections.abc import Iterator
from itertools import compress
from typing import Any

import pandas as pd

from fcmsim.common import plural
from fcmsim.common.study import Study
from fcmsim.common.words import MEASURES, extent, joined, word
from fcmsim.core.search.starts import MEMBERSHIP_STARTS
from fcmsim.store.manifest import read_manifest
from fcmsim.store.versions import VERSIONS
from fcmsim.studies.statistics.ranks import FRIEDMAN, HOLM, NO_TEST, PERMUTED, SHUFFLES, WILCOXON
from fcmsim.studies.views.estimates import is_fair, ranked_axes, recorded, with_times

_ALGORITHMS = {
    "fcm": "fuzzy c-means (Bezdek 1981)",
    "fcm-manhattan": "fuzzy c-medians under the Manhattan distance (Jajuga 1991)",
    "fcm-cosine": "fuzzy c-means (Bezdek 1981) under the cosine distance",
    "gustafson-kessel": "the Gustafson-Kessel algorithm (Gustafson and Kessel 1979)",
    "gath-geva": "the Gath-Geva algorithm (Gath and Geva 1989)",
    "noise": "noise clustering (Davé 1991)",
    "possibilistic": "possibilistic fuzzy c-means (Pal et al. 2005)",
}
_STARTS = {
    "method1": "Method 1 (Zvyagin)",
    "method2": "Method 2 (Zvyagin)",
    "normalized": "normalized uniform memberships",
    "dirichlet": "flat Dirichlet memberships",
    "samples": "centers on random samples",
    "kmeans++": "greedy k-means++ (Arthur and Vassilvitskii 2007)",
    "maximin": "maximin (Gonzalez 1985)",
    "kkz": "KKZ (Katsavounidis et al. 1994)",
    "var-part": "Var-Part (Su and Dy 2007)",
    "pca-part": "PCA-Part (Su and Dy 2007)",
    "random-partition": "a random partition (Forgy 1965)",
    "kmeans": "k-means (Lloyd 1982) from k-means++ (Arthur and Vassilvitskii 2007)",
}
_SOLVERS = {"plain": "plain alternation", "accelerated": "Anderson acceleration (Anderson 1965)"}
_RULES = {
    "membership": "the Frobenius norm of the change in the memberships",
    "objective": "the change in the objective",
    "relative": "the relative change in the objective",
    "centers": "the largest shift of a center, over the spread of the data,",
}
_MEASURES = {
    "iterations": "the iterations",
    "objective": "the final objective",
    "success": "success (an objective within 0.01% of the best seen)",
    "ari": "the adjusted Rand index (Hubert and Arabie 1985) against the true classes (ARI)",
    "nmi": "the mutual information normalized by the mean entropy (NMI; not tested)",
    "accuracy": "the accuracy under the best one-to-one match of clusters and classes (not tested)",
}
_TIES = {
    "objective": "Differences of objectives were relative, and those within 0.01% were ties.",
    "time": "Differences of times were relative, and those within 50% were ties.",
}
_TESTS = {
    FRIEDMAN: "Friedman's test (Friedman 1937)",
    PERMUTED: f"Friedman's test (Friedman 1937) with {SHUFFLES:,} permutations, "
    "whose least possible p is 2e-05",
    WILCOXON: "Wilcoxon's signed-rank test (Wilcoxon 1945)",
    HOLM: "Wilcoxon's signed-rank test (Wilcoxon 1945) on the differences of the means, rather "
    "than by mean ranks (Benavoli et al. 2016). That test was two-sided, and left out "
    "ties. Its level was 0.05 in each ranking, after Holm's correction (Holm 1979) over its pairs",
}


def plugins_used(study: Study) -> list[dict[str, Any]]:
    """What each of the user's starts and algorithms declares."""
    rows = study.tables.get("plugins", pd.DataFrame()).to_dict("records")
    return [{key: value for key, value in row.items() if value and pd.notna(value)} for row in rows]


def _named(study: Study, axis: str, known: dict[str, str]) -> list[str]:
    """Each in words, with the name that the tables have for it."""
    own = [row["name"] for row in plugins_used(study) if row["kind"] == axis]
    names, said = [*map(str, study.summary[axis].unique())], []
    for name in names:
        words = name if name in own else known.get(name, name)
        in_tables = len(names) > 1 and not words.startswith(word(name))
        said.append(f"{words} ({name})" if in_tables else words)
    return said


def _plugin(declared: dict[str, Any], with_truth: bool) -> str:
    said = f"The {declared['kind']} {declared['name']}"
    if "citation" in declared:
        said += f" ({declared['citation']})"
    said += " was run as a plug-in"
    if "parameters" in declared:
        said += f", with {declared['parameters']}"
    if "description" in declared:
        said += f": {declared['description'].rstrip('.')}"
    if "supervised_share" in declared and with_truth:
        said += (
            f". It was told the class of {100 * declared['supervised_share']:g}% of the samples of "
            "each class, rounded up, and so had information that unsupervised rivals lacked. "
            "These samples were drawn once for all trials. They, and any equal to them, were left "
            "out of the scores of every rival"
        )
    return f"{said}."


def _either(values: Any) -> str:
    return " or ".join(map(word, values))


def _data(study: Study) -> str:
    settings, summary = study.settings, study.summary
    sets = plural(summary["dataset"].nunique(), "data set") if "dataset" in summary else "the data"
    scaled = compress(("row", "feature"), (settings.standardize_rows, settings.standardize))
    parts = " and then each ".join(scaled)
    how = f"each {parts} standardized" if parts else "the features as they were given"
    if isinstance(settings.K, tuple) and settings.K:
        K = f"K = {_either(settings.K)}"
    else:
        K = "K set for each data set" if settings.K else "K the number of classes"
    unless = ", unless a plug-in sets its own" if "plugins" in study.tables else ""
    return f"on {sets}, with {how}, {K} and the fuzzifier m = {_either(settings.m)}{unless}"


def _tuning(study: Study) -> Iterator[str]:
    settings, used = study.settings, set(study.summary["algorithm"])
    if used & {"gustafson-kessel", "gath-geva"}:
        if settings.ridge == "auto":
            yield "Covariances were regularized by fcmsim's own rule."
        elif settings.ridge:
            yield f"Covariances had a ridge of {word(settings.ridge)} of each feature's variance."
        else:
            yield "Covariances were not regularized."
    from_data = "taken from the data"
    if "noise" in used:
        yield f"The noise distance was {word(settings.noise_distance or from_data)}."
    if "possibilistic" in used:
        scales = ", ".join(map(word, settings.scales or [from_data]))
        yield f"The scales of typicality were {scales}."
    if used & {"noise", "possibilistic"} and {*settings.starts} - {*MEMBERSHIP_STARTS}:
        yield "The algorithms that allow for outliers seeded no center on one."


def _trials(study: Study) -> Iterator[str]:
    trials = study.summary["trials"]
    if trials.max() == 1:
        yield "Every start is deterministic, so each setting ran once."
        return
    yield f"Each setting ran {extent(trials[trials > 1])} trials, with seed {study.settings.seed}."
    if once := [*map(word, study.summary["start"][trials == 1].unique())]:
        yield f"Those of the deterministic {joined(once)} ran once."
    if study.summary["algorithm"].nunique() > 1:
        yield "The algorithms drew each trial's start from the same random numbers."


def _measures(study: Study) -> str:
    rivals = ranked_axes(study) if "ranks" in study.tables else []
    cells = with_times(study)
    said = [
        _MEASURES.get(name) or f"the {cells['clock'].iloc[0]} time with that of the start"
        for name in recorded(cells)
        if is_fair(study, name, rivals)
    ]
    return (
        f"Of each trial we recorded {joined(said)}. The 95% interval of a mean is Student's, over "
        "the trials, and holds for that mean alone."
    )


def _in_words(tests: pd.Series) -> str:
    return " or ".join(_TESTS.get(test, f"the {test} test") for test in tests.unique())


def _tests(study: Study) -> Iterator[str]:
    if "ranks" not in study.tables:
        yield "Those of the paired differences hold all at once, by Bonferroni's rule."
        return
    tested = study.ranks[study.ranks["test"] != NO_TEST]
    if tested.empty:
        yield "No test of ranks could be made."
        return
    ranked = pd.concat([study.ranks, study.time_ranks])["measure"].unique()
    first = tested.iloc[0]
    yield (
        "The rivals were ranked on each data set by their means, separately for "
        f"{joined([MEASURES[name] for name in ranked])} (Demšar 2006). Each ranking was tested by "
        f"{_in_words(tested['test'])}. The level was {first['level']:.2g}, which is 0.05 "
        "divided by the number of rankings."
    )
    if first["test"] in (FRIEDMAN, PERMUTED):
        pair_test = _in_words(tested["pair_test"])
        yield f"Where that found a difference, each pair was compared by {pair_test}."
    yield from (_TIES[name] for name in ranked if name in _TIES)


def methods(study: Study) -> list[str]:
    """Paragraphs on what was run, how, and how it was judged."""
    settings = study.settings
    versions = read_manifest(study.folder)["versions"] if study.folder else VERSIONS
    under = [f"{name} {versions.get(name.lower(), '')}" for name in ("Python", "NumPy", "numba")]
    starts = _named(study, "start", _STARTS)
    what = [
        f"We ran {joined(_named(study, 'algorithm', _ALGORITHMS))} {_data(study)}.",
        f"The start{'s were' if len(starts) > 1 else ' was'} {joined(starts)}.",
        *(_plugin(declared, "ari_mean" in study.summary) for declared in plugins_used(study)),
    ]
    how = [
        f"Each run used {' or '.join(_SOLVERS[name] for name in settings.solver)}, until "
        f"{' or '.join(_RULES[rule] for rule in settings.stop)} fell below "
        f"{_either(settings.tol)}, or for {plural(settings.max_iter, 'iteration')} at the most.",
        *_tuning(study),
        *_trials(study),
        f"The software was fcmsim {versions['fcmsim']}, with {joined(under)}.",
    ]
    return [" ".join(sentences) for sentences in (what, how, [_measures(study), *_tests(study)])]
