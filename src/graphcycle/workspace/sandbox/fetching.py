"""What a command may do with each path and port while it fetches packages, and so has the internet."""

import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from graphcycle.workspace.sandbox.policy import (
    Policy,
    access,
    existing,
    expand,
    for_check,
    own_cache,
    own_folder,
    package_caches,
    places,
    read_text,
    without_repeats,
)
from graphcycle.workspace.secrets.sources import within_reach

GIT_SETTINGS = ("config", ".git/config")
HOLD_PROGRAMS = ("bin", "sbin", "shims", "condabin")
"""What the programs in such a folder need lies beside it."""
ARCHIVES = (".whl", ".tgz")
NAMED_PATH = re.compile(r"""(?<![\w/.<])(?:file://)?(~?/[^:\s"'<>,]+)""")
NAMED_PORT = re.compile(
    r"(?i)(?:(?:://[^/\s]*|localhost|\.[\w-]+|\]):|<port>\s*|proxyPort\s*=\s*)(\d{1,5})\b"
)
"""In an address, or as Maven and Java name a proxy's."""


def named_ports(trees: Sequence[Path], variables: Mapping[str, str]) -> set[int]:
    """Of the user's mirrors and proxies. A file in one of `trees` has no say, since an agent writes there."""
    values = [value for name, value in variables.items() if name.lower() != "no_proxy"]
    named = (Path(os.path.expanduser(path)) for path in NAMED_PATH.findall(" ".join(values)))
    files = existing([*expand([*places().settings, *places().tools, *places().git_settings]), *named])
    own = (file for file in files if not any(map(file.is_relative_to, existing(trees))))
    ports = map(int, NAMED_PORT.findall(" ".join([*values, *map(read_text, own)])))
    return {port for port in ports if 0 < port < 2**16}


def for_fetch(root: Path, hidden: Sequence[Path], readable: Sequence[Path], values: Iterable[str]) -> Policy:
    """Of what a check may read, only the system, the programs, their settings and the packages."""
    settings = list(expand([*places().settings, *places().tools]))
    of_git = list(expand(places().git_settings))
    named = NAMED_PATH.findall(" ".join([*values, *map(read_text, settings)]))
    beside = existing(_dependencies_beside(root))
    wanted = [*settings, *(Path(os.path.expanduser(path)) for path in named), *beside]
    wanted += [*of_git, *expand(places().system), *_programs(root, for_check(root, hidden, readable))]
    mirrored = (place for cache in places().mirrors.values() for place in cache["folder"])
    wanted += [*expand([*package_caches(), *mirrored]), own_folder("cargo")]
    mixed = existing(expand([*places().temp, *places().mixed]))
    needed = {path for path in existing(wanted) if not any(place.is_relative_to(path) for place in mixed)}
    projects = {*filter(Path.is_dir, beside), *(path for path in needed if _is_users_project(path))}

    git_settings = (place / name for place in (root, *readable, *projects) for name in GIT_SETTINGS)
    secret = [*hidden, own_cache("loopback"), own_cache("internet"), *expand(places().system_secrets)]
    secret += filter(_has_plain_login, [*settings, *of_git, *git_settings])
    secret += (file for tree in (root, *projects) for file in within_reach(tree))
    links = {link for path in (*wanted, *readable, *expand(["~", "$CACHE"])) for link in _links_on_way(path)}
    return _only(for_check(root, secret, readable, "fetching"), needed, readable, links)


def _only(ordinary: Policy, needed: set[Path], readable: Sequence[Path], links: set[Path]) -> Policy:
    """Hide all but these and the writable places. Inside them, what is `ordinary` still holds."""
    temp = existing(expand(places().temp))
    own: Policy = {path: "write" for path in ordinary if ordinary[path] == "write" and path not in temp}
    own |= dict.fromkeys(existing(readable), "read")
    opened: Policy = {
        path: "read" for path in needed if access(ordinary, path) != "deny" and access(own, path) == "read"
    }
    opened |= own
    policy: Policy = {top: "deny" for top in Path("/").iterdir() if not top.is_symlink()}
    policy |= dict.fromkeys(temp, "empty")
    policy |= opened
    policy |= {path: ordinary[path] for path in ordinary if not opened.keys().isdisjoint(path.parents)}
    links = {link for link in links if access(policy, link) in ("deny", "empty")}
    policy |= dict.fromkeys(links, "read")
    closed_above = {path for path in policy if access(policy, path.parent) in ("deny", "empty")}
    return without_repeats(policy, closed_above & {*links, *temp, *opened})


def _programs(root: Path, of_checks: Policy) -> list[Path]:
    """The folders on PATH, and where their programs are installed. An agent's link opens nothing."""
    folders = [Path(folder) for folder in os.get_exec_path() if os.path.isabs(folder)]
    pythons = existing([*root.glob("*/bin/python"), *root.glob("*/*/bin/python")])
    folders += (python.parent for python in pythons if any(python.parent.parent.glob("lib*/python*/os.py")))
    folders.append(Path(sys.base_prefix, "bin"))
    found, seen = [], set()
    for folder in folders:
        if (real := Path(os.path.realpath(folder))) in seen:
            continue
        seen.add(real)
        found += [folder, real.parent] if real.name in HOLD_PROGRAMS else [folder]
        for target in _targets(real) if access(of_checks, real) == "read" else ():
            if target.parent.name in HOLD_PROGRAMS:
                folders.append(target.parent)
            else:
                found.append(target)
            found += (above for above in target.parents if above.name == "node_modules")
    return found


def _targets(folder: Path) -> Iterator[Path]:
    """Of its links, but for those that stay in the system's folders."""
    with suppress(OSError), os.scandir(folder) as entries:
        for link in filter(os.DirEntry.is_symlink, entries):
            target = os.path.normpath(os.path.join(folder, os.readlink(link)))
            if not target.startswith(("/usr/", "/bin/", "/lib/", "/sbin/")):
                yield Path(target)
            if target.startswith("/etc/alternatives/"):
                yield Path(os.path.realpath(target))


def _links_on_way(path: Path) -> Iterator[Path]:
    """They must be there too, or the path would lead nowhere."""
    for part in (path, *path.parents) if os.path.exists(path) else ():
        if part.is_symlink():
            yield (link := part.parent.resolve() / part.name)
            yield from _links_on_way(link.parent / os.readlink(link))


def _is_users_project(folder: Path) -> bool:
    """Such as `~/code/tool`, whose `bin` is on PATH. pyenv and Homebrew are repositories too."""
    is_own = (
        folder.is_relative_to(home := Path.home().resolve()) and "/." not in f"/{folder.relative_to(home)}"
    )
    return is_own and os.path.exists(folder / ".git")


def _has_plain_login(settings: Path) -> bool:
    """Such as a token in a remote's address."""
    return bool(re.search(places().plain_login, read_text(settings)))


def _dependencies_beside(root: Path) -> list[Path]:
    """Such as `../library` in a manifest. An agent may have written that, so it must name a package."""
    manifests = " ".join(read_text(root / name) for name in places().manifests)
    named = {Path(name) for name in re.findall(r"\.\./(\w[\w.-]*(?:/\w[\w.-]*)*)", manifests)}
    found = (root.parent / part for name in named for part in (name, *name.parents[:-1]))
    return [path for path in found if _is_package(path)]


def _is_package(path: Path) -> bool:
    return path.name.endswith(ARCHIVES) or any(os.path.exists(path / name) for name in places().manifests)
