"""Running one of the project's checks."""

import os
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from graphcycle.rules.checks import CheckOutcome, CheckResult
from graphcycle.workspace import sandbox
from graphcycle.workspace.checks import environment, outcome
from graphcycle.workspace.checks.marks import Transcript
from graphcycle.workspace.checks.output import LINE, Output, excerpt
from graphcycle.workspace.processes import process
from graphcycle.workspace.sandbox import policy
from graphcycle.workspace.secrets import masking

INCIDENTAL_LOCK_FILES = ("uv.lock", "Cargo.lock")
"""`uv run` and `cargo test` leave these behind in a project that keeps none."""


def run_check(
    command: str,
    root: Path,
    *,
    timeout: float,
    confined: bool,
    hidden: Sequence[Path],
    marked: bool = False,
    readable: Sequence[Path] = (),
    variables: Mapping[str, str] | None = None,
) -> CheckResult:
    """Run a shell command in `root`. Refused if it is to be confined and no sandbox works.

    `readable` reopens paths below `hidden` ones. `variables` replace the inherited ones of those names.
    """
    root = root.resolve()
    unkept = [root / name for name in INCIDENTAL_LOCK_FILES if not os.path.lexists(root / name)]
    output, transcript = Output(), Transcript()

    def hear(chunk: bytes) -> None:
        output.add(chunk)
        if marked:
            transcript.add(chunk)

    allowed = None
    with tempfile.TemporaryDirectory(prefix="graphcycle-", ignore_cleanup_errors=True) as temporary:
        scratch = Path(temporary).resolve()
        added = environment.added(command, root, scratch, confined, variables or {})
        settings = [f"{name}={value}" for name, value in added.items()]
        argv = [*settings, "/bin/sh", "-c", 'exec /bin/sh -c "$0" 2>&1', command]
        if confined:
            policy.link_user_caches()
            allowed = policy.for_check(root, hidden, readable)
            argv = sandbox.confine(argv, root, allowed, scratch)
        else:
            argv = ["/usr/bin/env", *argv]
        done = process.run(argv, root, env=environment.inherited(confined), timeout=timeout, on_output=hear)
    for file in unkept:
        if file.is_file() and "lock" not in command:
            file.unlink(missing_ok=True)

    lines = output.lines()
    if done.status and not any(lines):
        lines = done.stderr.decode(errors="replace").splitlines()  # The sandbox's own words.
    text = excerpt(masking.masked(lines, root))
    result: CheckOutcome = "failed"
    if done.timed_out:
        result = "timeout"
    elif done.status == 0:
        result = "passed"
    elif allowed and (refused := outcome.refusal(lines, root, allowed)):
        result = "denied"
        [refused] = masking.masked([refused], root)
        text = text if refused in text else f"{refused[:LINE]}\n{text}"
    elif outcome.is_missing(done.status, lines):
        result = "missing"
    checked = CheckResult(
        command=command,
        outcome=result,
        status=done.status,
        output=text,
        seconds=round(done.seconds, 3),
        flaky=result == "passed" and outcome.is_flaky(lines),
    )
    if marked and result == "failed":
        checked["marks"] = transcript.marks(command, root)
    return checked
