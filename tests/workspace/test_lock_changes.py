"""What a change to a lock file does to its packages."""

import json

import pytest

from graphcycle.workspace.lock_changes import differences

HERE, THERE = "https://index.example", "https://elsewhere.example"


def tarball(name, version, host):
    return f"{host}/{name}/-/{name}-{version}.tgz"


def npm(pins):
    entries = {
        f"node_modules/{name}": {
            "version": version,
            "resolved": tarball(name, version, host),
            "integrity": sum,
        }
        for name, version, host, sum in pins
    }
    return json.dumps({"packages": {"": {"name": "app"}, **entries}})


def uv(pins):
    return "".join(
        f'[[package]]\nname = "{name}"\nversion = "{version}"\nsource = {{ registry = "{host}/simple" }}\n'
        f'wheels = [{{ url = "{host}/ab/{sum[7:]}/{name}-{version}-py3.whl", hash = "{sum}" }}]\n'
        for name, version, host, sum in pins
    )


def cargo(pins):
    return "".join(
        f'[[package]]\nname = "{name}"\nversion = "{version}"\nsource = "sparse+{host}/"\n'
        f'checksum = "{sum}"\n'
        for name, version, host, sum in pins
    )


def pnpm(pins):
    return "lockfileVersion: '9.0'\n\npackages:\n" + "".join(
        f"\n  {name}@{version}:\n    resolution: {{integrity: {sum}"
        + ("}\n" if host == HERE else f", tarball: '{tarball(name, version, host)}'}}\n")
        for name, version, host, sum in pins
    )


def yarn(pins):
    return "# yarn lockfile v1\n" + "".join(
        f'\n"{name}@^1", {name}@^2:\n  version "{version}"\n  resolved "{tarball(name, version, host)}#ab"\n'
        f'  integrity {sum}\n  dependencies:\n    url "^1"\n'
        for name, version, host, sum in pins
    )


def bundler(pins):
    return "".join(
        f"GEM\n  remote: {host}/\n  specs:\n    {name} ({version})\n      rake (>= 1)\n\n"
        f"CHECKSUMS\n  {name} ({version}) sha256={sum}\n\n"
        for name, version, host, sum in pins
    )


def pin(name, version="1.0", host=HERE, sum="aa"):
    return name, version, host, f"sha512-{sum}"


@pytest.mark.parametrize("lock", [npm, uv, cargo, pnpm, yarn, bundler])
def test_each_kind_of_difference_is_told_apart(lock):
    old = lock(map(pin, ("kept", "gone", "newer", "moved", "swapped")))
    changed = [
        pin("newer", "2.0", sum="bb"),
        pin("moved", host=THERE),
        pin("swapped", sum="cc"),
        pin("fresh"),
    ]
    found = {package: what for what, package in differences(old, lock([pin("kept"), *changed]))}
    assert {package: what.split()[0] for package, what in found.items()} == {
        "fresh 1.0": "added,",
        "gone 1.0": "removed",
        "moved 1.0": "MOVED",
        "newer 1.0 → 2.0": "updated",
        "swapped 1.0": "REHASHED",
    }
    assert THERE in found["moved 1.0"]


@pytest.mark.parametrize(
    ("change", "told"),
    [
        ({"resolved": f"{HERE}/evil/-/ms-1.0.tgz"}, "/evil/-"),
        ({"resolved": f"{HERE}/ms/../evil/-/evil-1.0.tgz"}, "evil"),
        ({"resolved": "../evil"}, "../evil"),
        ({"resolved": "https://me:password@elsewhere.example/ms/a.tgz?token=1"}, f"to {THERE}"),
        ({"name": "evil"}, "the package evil"),
        ({"hasInstallScript": True}, "runs a script"),
    ],
)
def test_a_package_cannot_change_its_nature_unseen(change, told):
    old = npm([pin("ms")])
    new = json.loads(old)
    new["packages"]["node_modules/ms"] |= change
    assert any(told in what for what, _ in differences(old, json.dumps(new)))


def test_go_modules():
    old, new = (f"a.example/m {v} h1:{v}=\na.example/m {v}/go.mod h1:x=\n" for v in ("v1.0.0", "v1.1.0"))
    assert differences(old, new) == [("updated", "a.example/m v1.0.0 → v1.1.0")]


@pytest.mark.parametrize(
    "text", ["some words", "[" * 100_000, "packages:\n  a: &a [1]\n  b: [*a, *a]\n"], ids=len
)
def test_an_unknown_format_is_not_guessed_at(text):
    assert differences(npm([pin("ms")]), text) is None
