"""What a cycle sends to models, and how long it keeps them waiting, with the real Claude Code and Codex.

The scripted model does the least that its prompts order: it reads the two files unless its prompt holds them
whole, writes them if it is the writer, and replies. Characters are whole request bodies.
"""

import os
import shutil
import statistics
import tempfile
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

from benchmarks.stage import Row, at_most, command, medians, throwaway_home
from tests.support.cast import changes, finding, rulings, stance
from tests.support.hosts import Hosts, asks_for
from tests.support.lock_files import locks
from tests.support.repos import graphcycle, graphcycle_json, make_repo, write
from tests.support.script import read_file, reply, together, write_file

PEER_CLEAN, PEER_ONE_FIX = 1_446_263, 1_719_042
"""ralphex c36bfdc on the same task, in 29 and 32 requests. It buys eight review passes to our one."""
ROUNDS = 9
GOAL = "Add sub(a, b) to calc.py, with a test"
CHECKS = {"gate": "ruff check --no-cache .", "test": "pytest -q -p no:cacheprovider"}
BEFORE = {
    "calc.py": "def add(a, b):\n    return a + b\n",
    "test_calc.py": "import calc\n\n\ndef test_add():\n    assert calc.add(1, 2) == 3\n",
}
AFTER = {
    "calc.py": BEFORE["calc.py"] + "\n\ndef sub(a, b):\n    return a - b\n",
    "test_calc.py": BEFORE["test_calc.py"] + "\n\ndef test_sub():\n    assert calc.sub(3, 2) == 1\n",
}
FIXED = {
    **AFTER,
    "calc.py": AFTER["calc.py"].replace("def sub(a, b):\n", 'def sub(a, b):\n    """a less b."""\n'),
}
SPEC = {"goal": GOAL, "criteria": [{"text": "sub(3, 2) is 1", "check": None}], "scope": list(BEFORE)}
APPROVED = {"verdict": "approved", "summary": "Read it.", "findings": [], "previous": []}


@contextmanager
def real_hosts():
    node = Path(shutil.which("node")).parent
    with throwaway_home() as home:
        hosts = Hosts(home)
        os.environ["PATH"] = f"{hosts.bin}:{os.environ['PATH']}:{node}"
        try:
            yield hosts
        finally:
            hosts.claude.close()
            hosts.codex.close()


def answer(model, root, field, said, files=None):
    """Script the one call whose reply has `field`."""

    def least(asked):
        lines = [line for name in BEFORE for line in (root / name).read_text().splitlines()]
        if not asked.results and (files or not all(line in asked.prompt for line in lines)):
            step = together(*(read_file(name) for name in BEFORE))
        elif files and len(asked.results) == len(BEFORE):
            step = together(*(write_file(root / name, text) for name, text in files.items()))
        else:
            replied.append(True)
            step = reply(said)
        return step

    replied = []
    model.script(least, when=lambda asked: asks_for(field)(asked) and not replied, repeat=True)


def cycle(hosts, writer="claude", critic="codex", fix=False, checks=CHECKS):
    """Gives the seconds that the command took, the run's report, and the bodies of its requests."""
    settings = "".join(f"{kind} = ['{line}']\n" for kind, line in checks.items())
    files = {**BEFORE, ".gitignore": "__pycache__\n", ".graphcycle.toml": f"[checks]\n{settings}"}
    root = make_repo(Path(tempfile.mkdtemp(dir=hosts.home), "calc"), files)
    wrote = {"summary": "Added sub.", "answers": [], "blocked": None}
    answer(hosts.claude, root, "criteria", SPEC)
    answer(hosts[writer], root, "blocked", wrote, AFTER)
    if fix:
        answer(hosts[critic], root, "verdict", APPROVED | changes(finding(path="calc.py", line=5)))
        answer(hosts.claude, root, "rulings", {"rulings": rulings(F001="valid")})
        fixed = [{"id": "F001", "action": "fixed", "note": "Done."}]
        answer(hosts[writer], root, "blocked", {**wrote, "answers": fixed}, FIXED)
    answer(hosts[critic], root, "verdict", {**APPROVED, "previous": [stance("F001", "resolved")] * fix})
    hosts.claude.requests.clear()
    hosts.codex.requests.clear()
    start = time.perf_counter()
    graphcycle(root, "run", GOAL, "--writer", writer, "--critic", critic)
    seconds = time.perf_counter() - start
    sent = [asked.text for asked in (*hosts.claude.requests, *hosts.codex.requests)]
    return seconds, graphcycle_json(root, "show") | {"root": root}, sent


def characters_row(name, sent, peer, limit):
    total = sum(map(len, sent))
    target = (f"<= {limit:,}", total <= limit) if limit else ("", None)
    return Row(
        f"Characters sent, {name}", f"{total:,} in {len(sent)}", f"{peer:,}", f"{total / peer:.3f}x", *target
    )


def first_request_row(hosts):
    root = make_repo(hosts.home / "one line", BEFORE)
    write(root, {"calc.py": BEFORE["calc.py"].replace("a + b", "b + a")})
    hosts.codex.requests.clear()
    hosts.codex.script(reply(APPROVED), when=asks_for("verdict"))
    graphcycle(root, "review")
    hosts.run("codex", "review", "--uncommitted", cwd=root)
    ours, peer = (len(asked.text) for asked in hosts.codex.requests)
    name = "A Codex critic's first request / `codex review`"
    return Row(name, f"{ours:,}", f"{peer:,}", f"{ours / peer:.2f}x", "<= 1x", ours <= peer)


def lock_files_row(hosts):
    root = make_repo(hosts.home / "lock files", {**BEFORE, **locks("1.0")})
    write(root, {**AFTER, **locks("2.0")})
    hosts.claude.requests.clear()
    hosts.claude.script(reply(APPROVED), when=asks_for("verdict"))
    graphcycle(root, "review", "--critic", "claude")
    prompts = [len(asked.prompt) for asked in hosts.claude.requests]
    name = "Prompt for a small edit beside three lock files of over 80 kB"
    is_met = len(prompts) == 1 and sum(prompts) <= 30_000
    return Row(name, f"{sum(prompts):,} in {len(prompts)}", "", "", "<= 30,000 in 1", is_met)


def repair_row(hosts):
    root = make_repo(hosts.home / "repair", BEFORE)
    write(root, {"table.py": "".join(f"ROW_{number} = {number}\n" for number in range(1000))})
    hosts.claude.requests.clear()
    hosts.claude.script(reply({**APPROVED, "verdict": "so-so"}), reply(APPROVED), when=asks_for("verdict"))
    graphcycle(root, "review", "--critic", "claude", "--standard")
    first, repair = (asked.prompt for asked in hosts.claude.requests)
    name, ratio = "Prompt for a repair / the first prompt", f"{len(repair) / len(first):.2f}x"
    return Row(name, f"{len(repair):,}", f"{len(first):,}", ratio, "no diff", "ROW_" not in repair)


def wall_time_row(hosts):
    """Against the agents' processes, and each check run bare as often as the cycle ran it."""
    with tempfile.TemporaryDirectory() as folder:
        tally = Path(folder, "tally")
        counted = {kind: f"echo {kind} >>{tally} && {line}" for kind, line in CHECKS.items()}
        whole, bare = [], []
        for _ in range(ROUNDS):
            tally.write_text("")
            seconds, report, _ = cycle(hosts, checks=counted)
            runs = Counter(tally.read_text().split())
            alone = medians(*(command(*CHECKS[kind].split(), cwd=report["root"]) for kind in runs), rounds=3)
            checking = sum(once * times for once, times in zip(alone, runs.values(), strict=True))
            whole.append(seconds)
            bare.append(checking + sum(call["seconds"] for call in report["calls"]))
    name = f"Wall time, clean cycle / its {len(report['calls'])} agents and {runs.total()} checks bare"
    return at_most(name, statistics.median(whole), statistics.median(bare), 1.3, "s")


def rows():
    with real_hosts() as hosts:
        yield characters_row("clean cycle", cycle(hosts)[-1], PEER_CLEAN, 145_000)
        yield characters_row("one fix", cycle(hosts, fix=True)[-1], PEER_ONE_FIX, 290_000)
        yield characters_row("clean, Codex writes", cycle(hosts, "codex", "claude")[-1], PEER_CLEAN, None)
        yield first_request_row(hosts)
        yield lock_files_row(hosts)
        yield repair_row(hosts)
        yield wall_time_row(hosts)
