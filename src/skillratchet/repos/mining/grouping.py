"""Which commits touch the same code, and so must not be parted between pools."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping

from skillratchet.tasks.groups import joined

_SMALL_GROUP, _LARGEST_SHARE = 5, 0.1


def group_commits(
    files: Mapping[str, Collection[str]], builds_on: Mapping[str, Collection[str]]
) -> dict[str, str]:
    """Each commit's group, which is named after its oldest. Commits are given newest first.

    Those that touch the same lines always join. Those that share a file join while groups stay
    small: a file that nearly all touch would make them one group, from which nothing can be told.
    """
    links = [(sha, old) for sha in files for old in (sha, *builds_on[sha]) if old in files]
    by_file = defaultdict(list)
    for sha, paths in files.items():
        for path in paths:
            by_file[path].append(sha)
    roots, largest = joined(links), max(_SMALL_GROUP, _LARGEST_SHARE * len(files))
    for _, members in sorted(by_file.items(), key=lambda each: (len(each[1]), each[0])):
        sizes, parts = Counter(roots.values()), {roots[sha] for sha in members}
        if len(parts) > 1 and sum(sizes[each] for each in parts) <= largest:
            roots = joined([*roots.items(), *((members[0], sha) for sha in members)])
    oldest = {roots[sha]: sha for sha in files}
    return {sha: oldest[roots[sha]] for sha in files}
