"""Which commits touch the same code, and so must not be parted between pools."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

_SMALL_GROUP, _LARGEST_SHARE = 5, 0.1


def group_commits(
    files: Mapping[str, Collection[str]],
    builds_on: Mapping[str, Collection[str]],
    pool_of: Mapping[str, str],
) -> dict[str, str]:
    """Each commit's group, which is named after its oldest. Commits are given newest first.

    Those that touch the same lines always join. Those that share a file join while groups stay
    small: a file that nearly all touch would make them one group, from which nothing can be told.
    A new commit that would join two frozen pools is left out.
    """
    members: dict[str, frozenset[str]] = {}

    def join(commits: Iterable[str], largest: float) -> bool:
        whole = frozenset[str]().union(*(members.get(each, {each}) for each in commits))
        if fits := len(whole) <= largest and len({pool_of[c] for c in whole if c in pool_of}) < 2:
            members.update(dict.fromkeys(whole, whole))
        return fits

    by_file = defaultdict(list)
    for commit in reversed([*files]):
        older = [each for each in builds_on[commit] if each in members]
        if join([commit, *older], len(files)) or (commit in pool_of and join([commit], 1)):
            for path in files[commit]:
                by_file[path].append(commit)
    for _, sharing in sorted(by_file.items(), key=lambda each: (len(each[1]), each[0])):
        join(sharing, max(_SMALL_GROUP, _LARGEST_SHARE * len(files)))
    oldest = {members[commit]: commit for commit in files if commit in members}
    return {commit: oldest[members[commit]] for commit in files if commit in members}
