"""Print a benchmark: the ranks and the verdict, and in detail each measure on each data set."""

from collections import defaultdict
from itertools import combinations

import pandas as pd

from fcmsim.common import plural
from fcmsim.common.layout import Block, Table, by_columns
from fcmsim.common.study import Study
from fcmsim.common.words import MEASURES, joined
from fcmsim.studies.statistics.comparisons import (
    BETTER,
    QUALITY,
    SAME_SCORE,
    UNSEEN,
    WORSE,
)
from fcmsim.studies.statistics.rank_tables import worse_endings
from fcmsim.studies.statistics.ranks import NO_TEST, sets_needed
from fcmsim.studies.views.estimates import (
    ESTIMATES,
    MARK,
    Contest,
    Row,
    about_marks,
    each_contest,
    estimate_texts,
    groups,
    headings,
    in_bold,
    is_fair,
    is_marked,
    recorded,
    swept,
)
from fcmsim.studies.views.iterations import conditions
from fcmsim.studies.views.methods import methods
from fcmsim.studies.views.verdicts import caveats

NO_RIVALS = "There is nothing to rank. Name several with --starts or --algorithm."


def _who_is_ahead(contest: Contest, measure: str) -> str:
    """Rivals that are ahead of the same ones share a clause. The one ahead of most comes first."""
    pairs, ahead = contest.differing(measure), defaultdict(list)
    for rival, behind in pairs[pairs["verdict"] == BETTER].groupby("rival", sort=False)["against"]:
        ahead[tuple(behind)].append(rival)
    return "; ".join(
        f"{joined(names)} {'is' if len(names) == 1 else 'are'} ahead of {joined(behind)}"
        for behind, names in sorted(ahead.items(), key=lambda clause: -len(clause[0]))
    )


def _finding(contest: Contest, test: Row) -> str:
    """What the tests of one measure found."""
    by = f"By {MEASURES[test['measure']]}{contest.where}"
    if test["datasets"] < contest.cells["dataset"].nunique():
        by += f", on the {plural(test['datasets'], 'data set')} with classes"
    if ahead := _who_is_ahead(contest, test["measure"]):
        return f"{by}, {ahead}."
    if test["test"] == NO_TEST:
        return f"{by}, the data sets are too few for a test."
    if test["datasets"] < (needed := sets_needed(len(contest.names))):
        differ = "the rivals are not all alike, but " if test["p"] < test["level"] else ""
        return f"{by}, {differ}it takes {needed} data sets to tell any two of so many rivals apart."
    if test["p"] < test["level"]:
        return f"{by}, the rivals are not all alike, but no single pair differs significantly."
    return f"{by}, the rivals do not differ significantly."


def _findings(contest: Contest) -> list[str]:
    return [_finding(contest, test) for test in contest.tests.to_dict("records")]


def _leaders(contest: Contest, *measures: str) -> list[str]:
    """The rivals that are ahead of another by one of these measures, and behind none."""
    verdicts = contest.differing(*measures).groupby("rival", sort=False)["verdict"]
    return [rival for rival, own in verdicts if WORSE not in set(own)]


def _closing(contest: Contest) -> str:
    """Where trials end comes first: a rival that stops sooner at worse optima does not win."""
    if winners := _leaders(contest, *QUALITY):
        return f"better clusterings than a rival's, and worse than none, from {joined(winners)}."
    cheap = _leaders(contest, "iterations", "time")
    if not cheap:
        return "no rival is shown to lead, in its clusterings or in cost."
    said = ["no rival is shown to lead in its clusterings."]
    trailing = dict(zip(contest.names, worse_endings(contest.cells, contest.rivals), strict=True))
    if credited := [rival for rival in cheap if not trailing[rival]]:
        said.append(f"Cheaper than a rival, and costlier than none: {joined(credited)}.")
    said += [
        f"{rival} is cheaper, but ends worse than a rival on {plural(trailing[rival], 'data set')}."
        for rival in cheap
        if trailing[rival]
    ]
    return " ".join(said)


def _verdict(contest: Contest) -> list[str]:
    sets = plural(contest.cells["dataset"].nunique(), "data set")
    if (contest.tests["test"] == NO_TEST).all():
        return [
            f"Verdict{contest.where}: none. No test of ranks is valid on only {sets}, since even "
            "the same order on all could be chance. Add data sets, or read each one's own verdict "
            "in comparisons.csv."
        ]
    return ["\n".join(_findings(contest)), f"Verdict on {sets}{contest.where}: {_closing(contest)}"]


def _by_data_set(contest: Contest, measure: str, bold: bool) -> Table:
    sets = groups(contest.cells, ["dataset"])
    lines = [[name, *estimate_texts(cells, measure, bold)] for name, cells in sets.items()]
    title = f"{ESTIMATES[measure].title}, with the 95% interval{contest.where}"
    heads = headings(contest.cells, contest.rivals)
    return Table(title + about_marks(contest.cells), ["data set", *heads], lines)


def _rank_table(contest: Contest) -> Table:
    """A row for each rival, so that it is as wide for any number of them."""
    marked = is_marked(contest.cells).reshape(-1, len(contest.names)).max(axis=0)
    names = [
        name + MARK if mark else name for name, mark in zip(contest.names, marked, strict=True)
    ]
    columns = {", ".join(contest.rivals): [*names, "p"]}
    for measure, ranks in contest.ranks.groupby("measure", sort=False):
        means, p = ranks["mean_rank"], ranks["p"].iloc[0]
        texts = in_bold(map("{:.2f}".format, means), means, marked, SAME_SCORE)
        columns[MEASURES[measure]] = [*texts, "no test" if pd.isna(p) else f"{p:.2g}"]
    title = (
        f"Mean ranks over the data sets{contest.where}; 1 is the best. The rivals are not all "
        f"alike where p is below {contest.ranks['level'].iloc[0]:.2g}{about_marks(contest.cells)}"
    )
    return by_columns(title, columns)


def _tally_table(contest: Contest) -> Table:
    """Each pair once. The later rival comes first, since the first is the baseline."""
    tallies = defaultdict(list)
    for pair in contest.pairs.itertuples():
        star = "" if pair.verdict == UNSEEN else "*"
        tally = f"{pair.wins}/{pair.ties}/{pair.losses} ({pair.p:.2g}){star}"
        tallies[pair.rival, pair.against].append(tally)
    lines = [[a, b, *tallies[a, b]] for b, a in combinations(contest.names, 2)]
    title = (
        f"Wins, ties and losses over the data sets{contest.where}, with Wilcoxon's p after "
        "Holm's correction; * marks a significant difference"
    )
    return Table(title, ["rival", "against", *contest.tests["measure"].map(MEASURES)], lines, 2)


def _data_sets(study: Study) -> Table:
    """The inputs begin with the data, in their order. Only a table's tell its size."""
    sets = groups(study.summary, ["dataset"]).items()
    lines = [
        [
            name,
            *(f"{entry[key]:,}" if "columns" in entry else "" for key in ("rows", "columns")),
            ", ".join(map(str, cells["K"].unique())),
        ]
        for (name, cells), entry in zip(sets, study.inputs, strict=False)
    ]
    return Table("The data sets", ["data set", "samples", "features", "K"], lines)


def _tallies(study: Study) -> list[Block]:
    return [_tally_table(one) for one in each_contest(study) if one.pairs["wins"].count()]


def _measures(study: Study, with_any_times: bool = True) -> list[Block]:
    """A table of each measure by which the rivals can be judged."""
    return [
        _by_data_set(contest, measure, bold=fair)
        for contest in each_contest(study)
        for measure in recorded(contest.cells)
        if (fair := is_fair(study, measure, contest.rivals))
        or (with_any_times and measure == "time")
    ]


def benchmark(study: Study) -> list[Block]:
    """The verdict is last, where a terminal leaves it in sight."""
    blocks: list[Block]
    if study.settings.details:
        blocks = [*methods(study), _data_sets(study), *_measures(study), *_tallies(study)]
    else:
        how = conditions(study, ["K", *swept(study.summary)])
        title = f"Benchmark of {plural(study.summary['dataset'].nunique(), 'data set')} ({how})"
        blocks = [title, *(_measures(study) if study.ranks.empty else [])]
    blocks += caveats(study)
    if study.ranks.empty:
        return [*blocks, NO_RIVALS]
    for contest in each_contest(study):
        blocks += [_rank_table(contest), *_verdict(contest)]
    return blocks


def for_a_paper(study: Study) -> list[Block]:
    """The results in words and in tables."""
    blocks: list[Block] = [_data_sets(study)]
    for contest in each_contest(study) if len(study.ranks) else ():
        said = _findings(contest)
        if len(contest.differing(*MEASURES)):
            said.append("No other pair differs significantly.")
        blocks += [_rank_table(contest), " ".join(said)]
    return [*blocks, *caveats(study), *_tallies(study), *_measures(study, with_any_times=False)]
