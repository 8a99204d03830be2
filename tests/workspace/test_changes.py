import random

from graphcycle.workspace.git import Repo
from graphcycle.workspace.git import changes as module
from graphcycle.workspace.git.changes import changed_paths, changes
from graphcycle.workspace.processes import process
from tests.support.repos import commit, git, write

IMAGE = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR" + random.Random(1).randbytes(500)
LONG = "".join(f"line {number}\n" for number in range(30))


def between(root, before, after, paths=()):
    old, new = commit(root, before), commit(root, after)
    return {change.path: change for change in changes(Repo(root), old, new, paths)}


def test_patches_apply_and_counts_agree_with_git(repo, home):
    pick = random.Random(2)
    pieces = ["a\n", "b\r\n", "\n", "+x\n", "-- y\n", "@@ z\n", "diff --git a/1 b/1\n", "😀", "\r", "\f"]
    before, after = (
        {f"f{n}": "".join(pick.choices(pieces, k=pick.randrange(6))) for n in names}
        for names in (range(60), range(10, 70))
    )
    found = between(repo, before, {f"f{n}": None for n in range(10)} | after)
    counts = [f"{change.added}\t{change.deleted}" for change in found.values()]
    expected = [row.rpartition("\t")[0] for row in git(repo, "diff", "--numstat", "HEAD~").splitlines()]
    assert sorted(counts) == sorted(expected)
    (home / "all.patch").write_bytes("".join(change.patch for change in found.values()).encode())
    git(repo, "apply", "--index", "--reverse", str(home / "all.patch"))
    assert git(repo, "write-tree") == git(repo, "rev-parse", "HEAD~^{tree}")


def test_a_rename_names_both_paths_and_either_selects_it(repo):
    after = {"src/old": None, "lib/new": LONG + "more\n", "src2/other": "1"}
    (change,) = between(repo, {"src/old": LONG}, after, ["./src/"]).values()
    assert change[:5] == ("lib/new", "src/old", "renamed", 1, 0)
    assert changed_paths(Repo(repo), "HEAD~", "HEAD") == ["lib/new", "src/old", "src2/other"]


def test_modes_and_links_show(repo):
    commit(repo, {"tool": "1", "link": "2"})
    (repo / "tool").chmod(0o755)
    (repo / "link").unlink()
    (repo / "link").symlink_to("/etc/passwd")
    link, tool = changes(Repo(repo), "HEAD~", commit(repo, {}))
    assert "new mode 100755" in tool.patch
    assert "new mode 120000" in link.patch
    assert "+/etc/passwd" in link.patch


def test_nothing_hides_text_as_binary(repo, home):
    (repo / ".git/info/attributes").write_text("* binary\n")
    git(repo, "config", "--global", "diff.context", "0")
    write(home, {".config/git/attributes": "* text\n"})
    before = {
        ".gitattributes": "* -diff\n",
        "a.js": "1\n",
        "nul.js": "1\n",
        "ends": "evil()\n",
        "was.png": IMAGE,
    }
    after = {
        "a.js": "evil()\n",
        "ends": "evil()\r\n",
        "nul.js": "/* \0 */\nevil()\n" + LONG,
        "nuls.js": "//" + "\0" * 200 + "\nevil()\n",
        "nuls.lua": "--" + "\0" * 200 + "\nevil()\n",
        "script": "#!/bin/sh\nevil()\n" + "\0" * 200,
        "was.png": "evil()\n",
    }
    found = between(repo, before, after)
    assert [path for path, change in found.items() if "+evil()" in change.patch] == list(after)


def test_legacy_encodings_differ_visibly_and_binaries_have_size_and_id(repo):
    before = {"latin": b"caf\xe9\n", "wide": "one\n".encode("utf-16"), "a.png": IMAGE}
    after = {"latin": b"caf\xe8\n", "wide": "two\n".encode("utf-16"), "a.png": IMAGE + b"!"}
    found = between(repo, before, after)
    assert "-caf\\xe9\n+caf\\xe8\n" in found["latin"].patch
    assert "-one\n+two\n" in found["wide"].patch
    assert found["a.png"][3:8] == (0, 0, True, len(IMAGE) + 1, git(repo, "rev-parse", "HEAD:a.png"))


def test_a_name_cannot_forge_lines_in_a_patch(repo):
    (change,) = between(repo, {}, {"a\n+forged": "1\n"}).values()
    assert "\n+forged" not in change.patch


def test_a_huge_file_is_listed_but_not_read_and_batches_lose_nothing(repo, monkeypatch):
    monkeypatch.setattr(module, "TEXT_LIMIT", 100)
    monkeypatch.setattr(module, "BATCH_BYTES", 1)
    found = between(repo, {}, {"a": "1\n", "huge": LONG, "z": "2\n"})
    assert [(change.added, change.binary) for change in found.values()] == [(1, False), (0, True), (1, False)]


def test_a_submodule_that_is_not_here_shows_as_its_commit(repo):
    git(repo, "update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},lib")
    (change,) = changes(Repo(repo), "HEAD", git(repo, "write-tree"))
    assert f"+Subproject commit {'1' * 40}" in change.patch


def test_many_files_take_no_more_git_calls_than_one(repo, monkeypatch):
    calls, run = [], process.run
    monkeypatch.setattr(process, "run", lambda *args, **options: calls.append(args) or run(*args, **options))
    assert len(between(repo, {"a": "1"}, {"a": "2"})) == 1
    for_one = len(calls)
    assert len(between(repo, *({f"f{n}": f"{n}{side}" for n in range(50)} for side in "ab"))) == 50
    assert len(calls) == 2 * for_one
