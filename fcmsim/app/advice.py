"""Put a command's findings into words: what was found, and what to do about it.

Findings are plain records, so that the layers that compute need know nothing of flags or wording.
"""

from collections.abc import Iterable, Iterator

from fcmsim.common import listing, plural
from fcmsim.core import findings
from fcmsim.core.search.choice_of_k import Choice
from fcmsim.core.search.choice_of_m import FUZZIFIERS
from fcmsim.tables.scaling import Dominance

MAX_USEFUL_M = 10  # above it, centers cling to single samples
ONE_CLOUD = "No clusters found that lie apart: the samples pass for one cloud"


def _bound(m: float, bound: float) -> str:
    """Below the bound centers may merge all the same, in pairs, so there it explains nothing."""
    if m > bound:
        return f"On these data the mean attracts every center unless m < {bound:.3g}. "
    return ""


def _distinctness(fit: findings.Distinctness) -> Iterator[str]:
    K = fit.K
    m = fit.m
    if fit.collapsed:
        remedy = "Try a smaller K or another start." if fit.auto else "Try --m auto."
        yield (
            f"The fit collapsed at m = {m:g}: its centers do not make {K} distinct clusters. "
            f"{_bound(m, fit.bound)}{remedy}"
        )
    elif not fit.distinct:
        remedy = (
            "No m mends that, so try a smaller K." if fit.auto else "Try --m auto or a smaller K."
        )
        yield f"At m = {m:g} some centers have nearly merged, or own no sample. {remedy}"
    elif m > MAX_USEFUL_M:
        yield f"At m = {m:g} centers stick to single samples. Try 2."
    elif fit.auto and K > 1 and m == FUZZIFIERS[0]:
        yield f"m = 2, which keeps the {K} clusters distinct."
    elif fit.auto and K > 1:
        yield f"m = {m:g}, the largest that keeps {K} clusters distinct: at 2, centers merge."


def _small_clusters(found: findings.SmallClusters) -> str:
    each = (
        f"cluster {k} has {'only ' + ' and '.join(rows) if rows else 'none'}"
        for k, rows in found.rows.items()
    )
    advice = "If they are outliers, mend them or use --algorithm noise; else try a smaller K."
    if found.robust:
        advice = "If they are outliers, this K does not suit the rest. Try another."
    return f"Too few samples for a group: {listing(each, 5)}. {advice}"


def _dominance(top: Dominance, remedy: str) -> str:
    one = len(top.names) == 1
    carry, decide = ("carries", "it all but decides") if one else ("carry", "they all but decide")
    return (
        f"{top.noun}{'' if one else 's'} {listing(top.names, 4)} {carry} {top.share:.1%} of the "
        f"variance, so {decide} the clusters. If the units differ, {remedy}."
    )


def _notes(finding: object, to_standardize: str) -> Iterator[str]:
    match finding:
        case findings.Distinctness():
            yield from _distinctness(finding)
        case findings.Restarts(runs, hits=0):
            yield f"Moving a stranded center beat all of {plural(runs, 'restart')}."
        case findings.Restarts(runs, hits):
            if runs > 1:
                advice = " A better one may exist: raise --restarts." if hits == 1 else ""
                yield f"{hits} of {runs} restarts found the best optimum.{advice}"
        case findings.Capped(cap):
            yield f"Stopped at the cap of {cap:,} iterations, unconverged. Raise --max-iter."
        case findings.SmallClusters():
            yield _small_clusters(finding)
        case findings.Holes(rows, empty):
            if rows > empty:
                partial = plural(rows - empty, "row")
                yield f"{partial} had missing values, and went by the values that are there."
            if empty:
                yield f"{plural(empty, 'row')} had no value: label -1, and NaN for memberships."
        case findings.Noise(rows, distance):
            samples = plural(rows, "sample")
            yield f"Noise is what lies over {distance:.3g} from every center: {samples}."
        case findings.CollapsedTrials(m, bound):
            yield (
                f"Some trials collapsed, at m = {m:g}. {_bound(m, bound)}A lower --m usually parts "
                "the centers; if not, try a smaller K or a smaller --tol."
            )
        case findings.FailedTrials(algorithm):
            yield (
                f"Some trials of {algorithm} failed on a covariance with no inverse, as its "
                "textbook form may. --ridge auto regularizes it as cluster does."
            )
        case findings.RisingObjective(algorithm, step, share):
            yield (
                f"The objective of {algorithm} rose, by up to {100 * share:.2g}%, in its step "
                f"{step}. So that step does not minimize it, and the run with the least objective "
                "may not be the best."
            )
        case findings.OfDataset(name, own):
            yield from (f"{name}: {note}" for note in _notes(own, to_standardize))
        case Dominance():
            yield _dominance(finding, to_standardize)
        case _:
            raise TypeError(f"{finding} has no wording.")


def notes_on(found: Iterable[object], to_standardize: str = "use --standardize") -> list[str]:
    """Put findings into words. `to_standardize` says how that is done where they were made."""
    return [note for finding in found for note in _notes(finding, to_standardize)]


def about_the_choice(choice: Choice, found: list[object]) -> list[str]:
    """That there is one cloud comes first, and leaves nothing to say of how it was divided."""
    K = choice.K
    tried = list(choice.candidates)
    if not choice.structureless:
        notes = notes_on(found)
        if len(tried) > 1 and tried[-1] == K:
            notes.append(f"The chosen K is the largest tried. Try beyond {K} too.")
        return notes
    division = next(k for k in tried if choice.candidates[k].gap <= 0)
    verdict = f"{ONE_CLOUD}, and these {K} divide it."
    if K == 1:
        verdict = f"{ONE_CLOUD}, so K = 1 is chosen. For its best division, give --K {division}."
    of_the_search = findings.Distinctness | findings.Restarts
    return [verdict, *notes_on(one for one in found if not isinstance(one, of_the_search))]
