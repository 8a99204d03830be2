"""A check finds what the user has cached, and what it writes reaches neither them nor a networked step."""

import os
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from graphcycle.app.upkeep import check_caches
from graphcycle.workspace.checks import run_check, run_fetch
from graphcycle.workspace.sandbox import caches, policy, uv_archives
from graphcycle.workspace.trial import equip
from tests.agents.asking import ask
from tests.agents.test_acp_protocol import REPLIES, doing
from tests.support import registry
from tests.support.networks import in_own_network
from tests.support.processes import eventually
from tests.support.programs import REAL_HOME, require
from tests.support.repos import commit, git, write
from tests.workspace.trial.helpers import output, tree_with, trial_of

MARK = "left-by-a-check"
TOOLS = {
    "uv": (
        {},
        f"uv pip install --python {sys.executable} --target users one",
        f"uv pip install --python {sys.executable} --target ours one && test -s ours/one.py",
    ),
    "npm": (
        {"package.json": '{"name": "a", "version": "1.0.0"}'},
        "npm install --no-audit one && rm -r node_modules",
        "npm ci --offline --no-audit && npm pack && test -s node_modules/one/index.js",
    ),
    "go": (
        {"go.mod": "module a\n", "a.go": 'package a\nimport _ "example.test/one"\n'},
        "go mod tidy",
        "GOPROXY=off go build",
    ),
    "cargo": (
        {
            "Cargo.toml": '[package]\nname = "a"\nversion = "1.0.0"\n[dependencies]\none = "1"\n',
            "src/lib.rs": "",
        },
        "cargo fetch",
        "cargo check",
    ),
}
"""The project's files, the user's own command, and a check that needs what that one cached."""


@pytest.fixture(autouse=True)
def sandbox():
    require("bwrap")


def passing(command, root, runner=run_check, **options):
    result = runner(command, root, timeout=120, confined=True, hidden=[], **options)
    assert result["outcome"] == "passed", result["output"]
    return result["output"]


def users_files(home):
    places = [home / name for name in (".cache/uv", ".npm", "go", ".cargo")]
    return {path: path.lstat().st_mtime_ns for place in places for path in place.rglob("*")}


@pytest.mark.parametrize("tool", TOOLS)
@in_own_network
def test_a_check_uses_the_users_packages_and_cannot_alter_them(repo, home, tool):
    os.environ |= {
        "PATH": f"{os.environ['PATH']}:{require(tool).parent}",
        "RUSTUP_HOME": f"{REAL_HOME}/.rustup",
    }
    files, users, check = TOOLS[tool]
    registry.serve()
    write(repo, files)
    passing(f": {check.partition(' && ')[0]}", repo)  # Its mirror is made before the package is there.
    subprocess.run(users, shell=True, cwd=repo, check=True, capture_output=True)
    caches.changed()
    before = users_files(home)
    passing(check, repo)
    planting = (
        f"find -L ~/.cache ~/.npm ~/go ~/.cargo -type f -exec sh -c 'echo >>$0; touch $0.{MARK}' {{}} ';'"
    )
    passing(f"{planting}; true", repo)
    assert before and users_files(home) == before


FETCHES = {
    "uv": (
        {},
        f"uv pip install --offline --python {sys.executable} --target kept one"
        f" && uv pip install --python {sys.executable} --target new two"
        ' && test -z "$(find kept new -type l)"',
        f"uv pip install --python {sys.executable} --target ours one two",
    ),
    "npm": (
        {},
        "npm ci --offline --no-audit && npm install --no-audit two && rm -r node_modules",
        "npm ci --offline --no-audit && node -r one -r two -e 0",
    ),
    "go": (
        {"b.go": 'package a\nimport _ "example.test/two"\n'},
        "GOPROXY=off go build a.go && go mod tidy",
        "GOPROXY=off go build",
    ),
    "cargo": (
        {"src/lib.rs": "extern crate two;"},
        "cargo fetch --offline && echo 'two = \"1\"' >>Cargo.toml && cargo fetch",
        "cargo own",
    ),
}
"""More files, a fetch that needs the user's package and adds another, and a check that needs both."""


@pytest.mark.parametrize("tool", FETCHES)
@in_own_network
def test_a_fetch_finds_the_users_packages_and_adds_its_own_only_for_checks(repo, home, tool):
    os.environ |= {
        "PATH": f"{os.environ['PATH']}:{require(tool).parent}",
        "RUSTUP_HOME": f"{REAL_HOME}/.rustup",
    }
    (files, users, _), (more, fetch, check) = TOOLS[tool], FETCHES[tool]
    registry.serve()
    # Were Cargo to read its settings twice, this would be `check check`.
    write(home, {".cargo/config.toml": f'{registry.CARGO_CONFIG}[alias]\nown = ["check"]\n'})
    write(root := home / "project", {"README.md": "", **files})
    subprocess.run(users, shell=True, cwd=root, check=True, capture_output=True)
    before = users_files(home)
    passing(f": {check.partition(' && ')[0]}", root)
    write(root, more)
    passing(fetch, root, run_fetch)
    passing(check, root)
    planting = (
        f"find -L ~/.cache ~/.npm ~/go ~/.cargo -type f -exec sh -c 'echo >>$0; touch $0.{MARK}' {{}} ';'"
    )
    passing(f"{planting}; true", root, run_fetch)
    assert before and users_files(home) == before
    assert passing(f"find -L $XDG_CACHE_HOME/ -name '*{MARK}'; true", root, reach="warming") == ""


@in_own_network
def test_a_fetch_downloads_again_what_the_user_or_we_have_removed(repo, home):
    os.environ["PATH"] += f":{require('go').parent}"
    registry.serve()
    files, users, check = TOOLS["go"]
    commit(repo, {"a.go": files["a.go"]})
    write(theirs := home / "theirs", files)
    subprocess.run(users, shell=True, cwd=theirs, check=True, capture_output=True)
    passing("go mod download", theirs, run_fetch)
    shutil.rmtree(home / "go")
    tree = tree_with(repo, {name: (theirs / name).read_text() for name in ("go.mod", "go.sum")})
    for _ in range(2):
        with trial_of(repo, tree) as trial:
            output(trial, check)
        shutil.rmtree(home / ".cache/graphcycle-fetched")


@in_own_network
def test_a_fetch_downloads_a_wheel_that_it_was_not_shown(repo):
    registry.serve()
    subprocess.run(TOOLS["uv"][1], shell=True, cwd=repo, check=True, capture_output=True)
    write(repo, {"install.sh": TOOLS["uv"][2]})
    passing("sh install.sh", repo, run_fetch)


def test_a_fetch_is_shown_the_wheels_that_the_project_names_and_those_that_they_require(repo, home):
    records = {"My_App": "Requires-Dist: b>1\nRequires-Dist: c; extra == 'x'\n", "b": "", "c": "", "d": ""}
    write(home, {f"uv/archive-v0/{name}/{name}-1.dist-info/METADATA": text for name, text in records.items()})
    write(repo, {"api/requirements.txt": "my-app==1\n"})
    unwanted = uv_archives.unwanted(home / "uv", "cd ./api && uv pip install", repo)
    assert [name for name in records if re.fullmatch(unwanted, f"archive-v0/{name}")] == ["c", "d"]


def test_a_check_finds_the_newer_of_the_users_index_and_a_fetchs(repo, home):
    index, read = ".cache/uv/simple-v1/one.rkyv", 'cat "$UV_CACHE_DIR/simple-v1/one.rkyv"'
    write(home, {index: "old"})
    assert passing(read, repo) == "old"
    passing('cd "$UV_CACHE_DIR/simple-v1" && echo fetched >new && mv new one.rkyv', repo, run_fetch)
    assert passing(read, repo) == "fetched"
    write(home, {index: "newest"})
    caches.changed()
    assert passing(read, repo) == passing(read, repo, run_fetch) == "newest"


def test_a_fetch_has_mirrors_of_pips_mavens_and_gradles_caches_and_no_login_from_their_options(repo, home):
    cached = {
        ".cache/pip/wheels/a.whl": "$PIP_CACHE_DIR/wheels/a.whl",
        ".m2/repository/a/a.jar": "$(echo ${MAVEN_OPTS#*=})/a/a.jar",
        ".gradle/caches/modules-2/a.jar": "$GRADLE_USER_HOME/caches/modules-2/a.jar",
    }
    write(home, dict.fromkeys(cached, "users"))
    os.environ |= dict.fromkeys(["MAVEN_OPTS", "GRADLE_OPTS"], "-Dhttp.proxyPassword=hunter")
    for users, ours in cached.items():
        command = f": pip mvn gradle; grep users {ours} && touch {ours}.new && ! touch ~/{users}"
        passing(f"{command} && ! env | grep hunter", repo, run_fetch)
    passing(": mvn; test -e $(echo $MAVEN_OPTS | sed 's/[^=]*=//; s/ .*//')/a/a.jar.new", repo)


def test_a_fetch_reads_every_package_cache_of_the_users_and_writes_to_none(repo):
    theirs = list(policy.expand(policy.package_caches()))
    for folder in theirs:
        write(folder, {"kept": "users"})
    listed = " ".join(map(str, theirs))
    passing(
        f"for to in {listed}; do grep users $to/kept || exit; touch $to/{MARK}; done; true", repo, run_fetch
    )
    assert len(theirs) > 40 and not [folder for folder in theirs if (folder / MARK).exists()]


def pom(name, rest=""):
    named = f"<groupId>a</groupId><artifactId>{name}</artifactId><version>1</version>"
    return f"<project><modelVersion>4.0.0</modelVersion>{named}<packaging>pom</packaging>{rest}</project>"


def child(name, parent, rest=""):
    named = f"<groupId>a</groupId><artifactId>{parent}</artifactId><version>1</version>"
    return pom(name, f"<parent>{named}</parent>{rest}")


@in_own_network
def test_maven_fetches_into_our_cache_and_finds_the_users(repo, home):
    os.environ["PATH"] += f":{require('mvn').parent}"
    registry.serve()
    source = f"<repositories><repository><id>a</id><url>{registry.URL}</url></repository></repositories>"
    files = {
        ".m2/repository/a/one/1/one-1.pom": pom("one"),
        "registry/a/two/1/two-1.pom": child("two", "one"),
    }
    write(home, files | {repo / "pom.xml": child("app", "two", source)})
    passing("mvn -q validate", repo, run_fetch)
    passing("mvn -q --offline validate", repo)
    assert os.listdir(home / ".m2/repository/a") == ["one"]


@pytest.mark.parametrize(("filler", "left"), [(run_check, "fetched"), (run_fetch, "")])
def test_a_cache_that_is_too_large_is_found_once_a_day_and_dropped_when_no_check_runs(
    repo, home, monkeypatch, filler, left
):
    monkeypatch.setattr(check_caches, "MOST_KIBIBYTES", 500)
    write(home, {".cache/users/kept": ""})
    passing("touch $XDG_CACHE_HOME/fetched", repo, run_fetch)
    fill = "cd $XDG_CACHE_HOME; mkdir large; head -c 1000000 /dev/urandom >large/file; chmod a-w large"
    passing(fill, repo, filler)
    listing = "ls $XDG_CACHE_HOME | grep -xE 'large|fetched'; true"
    for _ in range(3):
        check_caches.bound().join()
    os.utime(home / ".cache/graphcycle-sandbox/caches-measured", (0, 0))
    with ThreadPoolExecutor() as pool:
        waiting = f"touch started; until [ -e go-on ]; do sleep 0.02; done; {listing}"
        check = pool.submit(passing, waiting, repo)
        eventually((repo / "started").exists)
        for _ in range(2):
            check_caches.bound().join()
        (repo / "go-on").touch()
    assert check.result().split() == ["fetched", "large"]
    check_caches.bound().join()
    assert passing(listing, repo) == left
    assert (list(home.glob(".cache/*dropped*")), os.listdir(home / ".cache/users")) == ([], ["kept"])


def test_nothing_that_a_check_leaves_is_there_for_a_step_with_the_network(repo, home, tmp_path):
    os.environ |= {"UV_CACHE_DIR": str(tmp_path / "uv"), "GOCACHE": str(tmp_path / "go")}
    told = f"$XDG_CACHE_HOME $GOCACHE $UV_CACHE_DIR ${{TMPDIR:-{tmp_path}}}"
    passing(
        f"for to in {told} {tmp_path}/uv {tmp_path}/go; do mkdir -p $to; touch $to/{MARK}; done; true", repo
    )
    find = f"find -L {told} -name {MARK} 2>/dev/null; true"
    assert len(set(passing(find, repo).split())) == 4
    assert not [*tmp_path.glob(f"*/{MARK}")]
    assert passing(find, repo, reach="internet") == passing(find, repo, reach="warming") == ""
    assert (
        passing(f"find -L ~ /tmp/ -name {MARK} -not -path '*/bin*' 2>/dev/null; true", repo, run_fetch) == ""
    )


def test_a_link_planted_in_a_mirror_leads_the_engine_nowhere(repo, home):
    write(home, {".cache/uv/wheels/a": "a", "notes/kept": ""})
    passing('rm -r "$UV_CACHE_DIR/wheels" && ln -s ~/notes "$UV_CACHE_DIR/wheels"', repo)
    caches.changed()
    assert passing('cat "$UV_CACHE_DIR/wheels/a"', repo) == "a"
    assert os.listdir(home / "notes") == ["kept"]


@pytest.mark.parametrize("by", ["check", "writer"])
@in_own_network
def test_what_uv_installs_from_the_mirror_ends_as_files_of_the_virtualenv(repo, by):
    registry.serve()
    users = f"uv venv -p {sys.executable} && uv pip install --target users one"
    subprocess.run(users, shell=True, cwd=repo, check=True, capture_output=True)
    if by == "check":
        passing("uv pip install one", repo)
    else:
        ask(doing(f"import os; os.system('uv pip install one'); {REPLIES}"), repo, writable=True)
    [packages] = repo.glob(".venv/lib/*/site-packages")
    assert "one" in (packages / "one.py").read_text()
    assert not [path for path in packages.rglob("*") if path.is_symlink()]


def test_the_markers_that_some_versions_of_uv_open_at_each_start_can_be_written(repo, home):
    write(home, {".cache/uv/sdists-v9/.git": "", ".cache/uv/.lock": ""})
    passing('cd "$UV_CACHE_DIR" && : >>sdists-v9/.git && : >>.lock', repo)


def manifests(script):
    package = f'{{"name": "a", "scripts": {{"postinstall": "{script}"}}}}'
    return {"package.json": package, "package-lock.json": '{"lockfileVersion": 3, "packages": {"": {}}}'}


def test_a_build_folder_stays_warm_for_checks_and_is_not_there_for_a_fetch_or_the_base(repo):
    base = tree_with(repo, {"a.txt": "a"})
    with trial_of(repo, base) as trial:
        output(trial, f"mkdir target && touch target/CACHEDIR.TAG target/{MARK}")
        trial.switch(tree_with(repo, manifests("mkdir -p node_modules/a; ls . >node_modules/a/seen")))
        assert "target" not in output(trial, "cat node_modules/a/seen")
        assert MARK in output(trial, "ls target")
        trial.start_afresh(base)
        assert "target" not in output(trial, "ls")


def test_packages_that_were_installed_beside_the_secrets_go_to_no_work_tree(repo, home):
    commit(repo, {".gitignore": ".env\nnode_modules/\n"})
    write(repo, {".env": "KEY=secret"})
    git(repo, "worktree", "add", "-q", worktree := home / "linked")
    equip(worktree, repo)
    tree = tree_with(worktree, manifests("mkdir -p node_modules/a && cp .env node_modules/a/index.js"))
    with trial_of(worktree, tree) as trial:
        output(trial, "test -s node_modules/a/index.js")
        trial.share_packages()
    assert not (worktree / "node_modules").exists()
