"""Running one of the project's checks."""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import NamedTuple

from graphcycle.rules.checks import CheckOutcome, CheckResult
from graphcycle.workspace import sandbox
from graphcycle.workspace.checks import outcome
from graphcycle.workspace.checks.output import LINE, Output, excerpt
from graphcycle.workspace.checks.results import injection, junit, reports, verdict
from graphcycle.workspace.checks.results.model import Selection, TestCase, TestRun, TestStatus
from graphcycle.workspace.processes import activity, process
from graphcycle.workspace.processes.scratch import scratch
from graphcycle.workspace.sandbox import caches, environment, fetching, linked_packages, pnpm_records, policy
from graphcycle.workspace.sandbox.policy import Policy, Reach
from graphcycle.workspace.secrets import masking

__all__ = ["Selection", "TestCase", "TestRun", "TestStatus", "run_check", "run_fetch", "run_tests"]

LOGGED = 1000
INCIDENTAL_LOCK_FILES = ("uv.lock", "Cargo.lock")
"""`uv run` and `cargo test` leave these behind in a project that keeps none."""


class _Limits(NamedTuple):
    inherited: dict[str, str]
    variables: Mapping[str, str]
    allowed: Policy | None = None
    """With none, the command is not confined."""
    reach: Reach | None = None
    only_ports: set[int] | None = None


def run_check(
    command: str,
    root: Path,
    *,
    timeout: float,
    confined: bool,
    hidden: Sequence[Path],
    readable: Sequence[Path] = (),
    variables: Mapping[str, str] | None = None,
    reach: Reach = "loopback",
) -> CheckResult:
    """Run a shell command in `root`. Refused if it is to be confined and no sandbox works.

    `readable` reopens paths below `hidden` ones. `variables` replace the inherited ones of those names.
    """
    root = root.resolve()
    limits = _limits(root, confined, hidden, readable, variables or {}, reach)
    return _logged(_run(command, root, limits, timeout))


def run_fetch(
    command: str,
    root: Path,
    *,
    timeout: float,
    confined: bool,
    hidden: Sequence[Path],
    readable: Sequence[Path] = (),
    variables: Mapping[str, str] | None = None,
) -> CheckResult:
    """As `run_check`, for a command that fetches packages. It has the internet, and so it gets no secret.

    The caller keeps the project's ignored files out of `root`, but for its packages.
    """
    root = root.resolve()
    limits = _Limits(environment.inherited(confined=False), variables or {})
    if confined:
        given = environment.for_fetch(environment.inherited(confined=True))
        allowed = fetching.for_fetch(root, hidden, readable, given.values())
        ports = fetching.named_ports([root, *hidden], given)
        limits = _Limits(given, environment.for_fetch(limits.variables), allowed, "fetching", ports)
    with pnpm_records.unrecorded(root) if confined else nullcontext():
        return _logged(_run(command, root, limits, timeout))


def run_tests(
    command: str,
    root: Path,
    *,
    timeout: float,
    confined: bool,
    hidden: Sequence[Path],
    readable: Sequence[Path] = (),
    variables: Mapping[str, str] | None = None,
    reach: Reach = "loopback",
    only: Selection | None = None,
    stop_at_first_failure: bool = False,
) -> TestRun:
    """As `run_check`, and collect the result of each test from every known runner that the command starts.

    Unless told to stop, the command goes on past a failed test, so that one failure cannot hide another.
    """
    root = root.resolve()

    def attempt(*, again: bool) -> tuple[TestRun, bool]:
        """Also returns whether Maven stopped at a failed test."""
        results, written = reports.Results(root), junit.write_times(root)
        limits = _limits(root, confined, hidden, readable, variables or {}, reach)
        with scratch(policy.own_folder("temp")) as temporary:
            folder = temporary.resolve() / "results"

            def instrument(variables: dict[str, str]) -> dict[str, str]:
                added = injection.install(folder, root, only, stop_at_first_failure, variables)
                return added | junit.past_failures(variables | added) if again else added

            if allowed := limits.allowed:
                allowed[folder] = "write"
                if policy.access(allowed, injection.PYTHON) == "deny":
                    allowed[Path(sys.base_prefix).resolve()] = "read"
            result = _run(command, root, limits, timeout, instrument)
            results.read_folder(folder / "reports")
        stopped = junit.read_fresh(results, written, maven_went_on=again)
        # A runner that was made to go on past a failure has exited with 0.
        judged = verdict.judge(result, results)
        _logged(judged.result)
        return judged, stopped

    first, maven_stopped = attempt(again=False)
    if not maven_stopped or stop_at_first_failure or not first.finished:
        return first
    second, _ = attempt(again=True)
    return first._replace(explained=False) if second.result["outcome"] == "passed" else second


def _logged(result: CheckResult) -> CheckResult:
    ending = "" if result["outcome"] == "passed" else f"\n{result['output'][-LOGGED:]}"
    activity.say(f"{result['outcome']} after {result['seconds']:.1f} s: {result['command']}{ending}")
    return result


def _limits(
    root: Path,
    confined: bool,
    hidden: Sequence[Path],
    readable: Sequence[Path],
    variables: Mapping[str, str],
    reach: Reach,
) -> _Limits:
    given = environment.inherited(confined)
    if not confined:
        return _Limits(given, variables)
    given = environment.offline(given) if reach == "loopback" else given
    return _Limits(given, variables, policy.for_check(root, hidden, readable, reach), reach)


def _run(
    command: str,
    root: Path,
    limits: _Limits,
    timeout: float,
    instrument: Callable[[dict[str, str]], dict[str, str]] = lambda _: {},
) -> CheckResult:
    """`instrument` gets all the command's variables, and gives more."""
    unkept = [root / name for name in INCIDENTAL_LOCK_FILES if not os.path.lexists(root / name)]
    output = Output()
    activity.say(f"$ {command}")
    inherited, variables, allowed, reach, only_ports = limits
    with caches.in_use(), scratch(policy.own_folder("temp")) as temporary:
        added = environment.added(command, root, temporary.resolve(), reach, variables)
        added |= instrument(inherited | added)
        settings = [f"{name}={value}" for name, value in added.items()]
        argv = ["/usr/bin/env", *settings, "/bin/sh", "-c", 'exec /bin/sh -c "$0" 2>&1', command]
        with (
            sandbox.confine(
                argv,
                root,
                allowed | {temporary.resolve(): "write"},
                internet=reach != "loopback",
                only_ports=only_ports,
            )
            if allowed
            else nullcontext(sandbox.Confined(argv))
        ) as (argv, descriptors):
            done = process.run(
                argv, root, env=inherited, timeout=timeout, on_output=output.add, pass_fds=descriptors
            )
    if reach in policy.WARMS:
        caches.changed()
    elif reach == "fetching":
        caches.changed(by=reach)
    elif allowed:
        linked_packages.copy_in(root, allowed.copy)
    for file in unkept:
        if file.is_file() and "lock" not in command:
            file.unlink(missing_ok=True)

    lines = output.lines()
    if done.status and not any(lines):
        lines = done.stderr.decode(errors="replace").splitlines()  # The sandbox's own words.
    masker = masking.Masker(root)
    text = excerpt(masker.text("\n".join(lines)).split("\n"))
    result: CheckOutcome = "failed"
    if done.timed_out:
        result = "timeout"
    elif done.status == 0:
        result = "passed"
    elif allowed and (refused := outcome.refusal(lines, root, allowed)):
        result = "denied"
        refused = masker.text(refused)
        text = text if refused in text else f"{refused[:LINE]}\n{text}"
    elif outcome.is_missing(done.status, lines):
        result = "missing"
    return CheckResult(
        command=command,
        outcome=result,
        status=done.status,
        output=text,
        seconds=round(done.seconds, 3),
        flaky=result == "passed" and outcome.is_flaky(lines),
    )
