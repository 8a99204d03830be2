"""The parts of a monorepo, and the checks that a change has no bearing on.

A part is a folder with a manifest. A command belongs to the part that it runs in. In doubt, a check runs.
"""

import posixpath
import re
from collections.abc import Iterator, Sequence

from graphcycle.rules.checks import folder_of
from graphcycle.rules.path_kinds import is_test, marks_a_part, side
from graphcycle.workspace.documents import text_of
from graphcycle.workspace.git import Repo, git, path_text, paths_in, read
from graphcycle.workspace.trial.installers import manifest_of

OWN_NAME = re.compile(r"""(?m)(?:^name\s*=\s*["']|"name"\s*:\s*"|^module\s+)([^"'\s]+)""")
"""The first match in a manifest is what other parts call it."""


def idle(repo: Repo, tree: str, changed: Sequence[str], commands: Sequence[str]) -> list[str]:
    """The commands of the parts that have not changed, and depend on none that has."""
    folders = {command: folder for command in commands if (folder := folder_of(command))}
    if not folders:
        return []
    parts = _Parts(repo, tree)
    changed = [path for original in changed for path in parts.served_by(original) or [original]]
    # A folder of tests is there to test the other parts.
    checked = {
        folder for folder in folders.values() if folder in parts.manifests and not is_test(f"{folder}/")
    }
    if not all(any(_is_inside(path, part) for part in checked) for path in changed):
        return []
    affected = list(dict.fromkeys(part for path in changed for part in parts.holding(path)))
    for part in affected:
        if checked <= set(affected):
            break
        affected += sorted(parts.dependents(part).difference(affected))
    return [command for command, folder in folders.items() if folder in checked and folder not in affected]


def _is_inside(path: str, folder: str) -> bool:
    return f"{path}/".startswith(f"{folder}/")


class _Parts:
    def __init__(self, repo: Repo, tree: str) -> None:
        self._repo, self._tree = repo, tree
        self._paths = paths_in(repo, tree)
        self.manifests: dict[str, str] = {}
        """By folder, the text of its manifests. The top is no part."""
        for path in filter(marks_a_part, self._paths):
            if folder := posixpath.dirname(path):
                text = text_of(read(repo, tree, path) or b"")
                self.manifests[folder] = f"{self.manifests.get(folder, '')}\n{text}"

    def _above(self, path: str) -> list[str]:
        return [part for part in self.manifests if _is_inside(path, part)]

    def served_by(self, lock: str) -> list[str]:
        """The manifests of the parts that share this lock file at the top. None for any other file."""
        name = manifest_of(lock)
        return [path for path in self._paths if path.endswith(f"/{name}")] if name else []

    def holding(self, path: str) -> list[str]:
        """A part's own files are also the top of the parts inside it."""
        above = self._above(path)
        nearest = max(above, key=len)
        return above + [part for part in self.manifests if _is_inside(part, nearest)]

    def dependents(self, part: str) -> set[str]:
        """Those whose manifest names the part, or in which a file has a relative path into it."""
        names = {posixpath.basename(part), *OWN_NAME.findall(self.manifests[part])[:1]}
        spellings = "|".join("[-_.]".join(map(re.escape, re.split("[-_.]", name))) for name in names)
        # As a whole name: `app` is not in "./src/app.js" or "my-app".
        named = re.compile(rf"(?im)(^|[\s\"':>])({spellings})($|[\s\"'<>=~!\[;@,]|\.workspace)")
        naming = {other for other, text in self.manifests.items() if named.search(text)}
        return naming.union(self._above(part), *map(self._above, self._pointing_into(part)))

    def _pointing_into(self, part: str) -> Iterator[str]:
        """A path that leads to nothing tracked is where a build puts its output."""
        name = re.sub(r"\W", ".", posixpath.basename(part))
        route = rf"\.\./([[:alnum:]_./-]*/)?{name}[[:alnum:]_./@-]*"
        found = git(self._repo, "grep", "-I", "-o", "-z", "-E", "-e", route, self._tree, allow=[1])
        inside = [path for path in self._paths if _is_inside(path, part)]
        for line in set(found.splitlines()):
            place, _, relative = map(path_text, line.partition(b"\0"))
            file = place.partition(":")[2]
            starts = (posixpath.dirname(file), *self._above(file))
            # An import may leave the suffix out, or give that of the compiled file.
            targets = [posixpath.normpath(f"{start}/{relative}").removesuffix(".js") for start in starts]
            leading_in = tuple(target for target in targets if _is_inside(target, part))
            if side(file) != "docs" and any(path.startswith(leading_in) for path in inside):
                yield file
