"""Choosing the gate and the test command among the commands that a repository mentions."""

import hashlib
import json
import re
import shlex
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from posixpath import dirname
from typing import NamedTuple, TypedDict

from graphcycle.workspace.checks.discovery import mentions
from graphcycle.workspace.checks.discovery.files import Files, work_tree
from graphcycle.workspace.checks.discovery.follow import Follower
from graphcycle.workspace.checks.discovery.knowledge import COMMANDS, ECOSYSTEMS, PLACES, TOOLS
from graphcycle.workspace.checks.discovery.steps import CHECKS, FAULTS, Step, group

MAX_CANDIDATES = 4
MAX_FOLDERS = 8
MAX_MENTIONS = 5000
ECOSYSTEM_OF = {tool["name"]: tool["ecosystem"] for tool in TOOLS.values()}


class Choice(TypedDict):
    commands: list[str]
    why: str


class Found(TypedDict):
    chosen: Choice | None
    candidates: list[Choice]


class Discovery(TypedDict):
    gate: Found
    test: Found
    sources: str
    rejected: list[Choice]


class Offer(NamedTuple):
    step: Step
    why: str
    within: str = ""  # the command that it was split from


class Tiers(NamedTuple):
    ci: list[Offer]
    docs: list[Offer]
    declared: list[Offer]
    usual: list[Offer]


def discover(root: Path) -> Discovery:
    """The repository's gate and test commands. Runs nothing."""
    files = work_tree(root)
    follower = Follower(files)
    tiers = _tiers(follower, [""])
    gate, test = (_find(files, tiers, role, [""]) for role in ("gate", "test"))
    if not (gate["chosen"] and test["chosen"]) and (folders := _project_folders(files)):
        tiers = _tiers(follower, ["", *folders])
        gate = gate if gate["chosen"] else _find(files, tiers, "gate", ["", *folders])
        test = test if test["chosen"] else _find(files, tiers, "test", ["", *folders])

    relevant = [step for step, *_ in tiers.ci if step.kinds & (CHECKS | {"test"})]
    relevant += [step for step, *_ in tiers.declared]
    rejected = {_spell(files, s): why for s in relevant if s.standalone and (why := _fault(s))}
    defined = sorted({source for part in group("", relevant).walk() for source in part.defined})
    basis = re.sub(r"(?<!\d)\d+\.\d+\.\d+", "", json.dumps([gate, test, defined]))
    return Discovery(
        gate=gate,
        test=test,
        sources=hashlib.sha256(basis.encode()).hexdigest(),
        rejected=[Choice(commands=[command], why=why) for command, why in rejected.items()],
    )


def _tiers(follower: Follower, folders: list[str]) -> Tiers:
    def followed(*sources: Iterable[mentions.Mention]) -> list[Offer]:
        wanted = islice(chain(*sources), MAX_MENTIONS)
        found = [(follower.script(m.script, m.folder, strict=True), m.why) for m in wanted]
        return [Offer(step, why) for script, why in found for step in script.parts]

    # Followed in reverse, so that a CI file too large to follow leaves the fallbacks intact.
    files = follower.files
    usual = followed(*(mentions.conventional(files, folder) for folder in folders))
    declared = followed(*(mentions.declared(follower, folder) for folder in folders))
    docs, ci = followed(mentions.in_docs(files)), followed(mentions.in_ci(files))
    return Tiers(ci, docs, declared, usual)


def _project_folders(files: Files) -> list[str]:
    markers = [f"*/{marker}" for ecosystem in ECOSYSTEMS.values() for marker in ecosystem["markers"]]
    folders = {dirname(path) for path, _ in files.matching("", markers)}
    wanted = (f for f in folders if re.fullmatch(r"(?!tests?$)\w[\w -]*", f) and not mentions.is_aside(f))
    return sorted(wanted)[:MAX_FOLDERS]


def _find(files: Files, tiers: Tiers, role: str, folders: list[str]) -> Found:
    present = {"any", *(name for folder in folders for name in mentions.ecosystems(files, folder))}

    def belongs(step: Step) -> bool:
        foreign = len(present) > 1 and not {ecosystem for _, ecosystem, _ in _covers(step)} <= present
        return step.folder in folders and (step.wrapper or not foreign)

    def litters(offer: Offer) -> bool:
        return any(re.search(COMMANDS["writes_reports"], effect.text) for effect in offer.step.effects)

    ranked = [
        sorted((o for o in _parts(tier, role) if belongs(o.step)), key=lambda o: _rank(o.step, role))
        for tier in tiers
    ]
    # A report left in the work tree changes the tree under test, so such commands come late.
    littering = [offer for tier in ranked for offer in tier if litters(offer)]
    ranked = [[offer for offer in tier if not litters(offer)] for tier in ranked]
    varies = any(ECOSYSTEMS.get(name, {}).get("varies") for name in present)
    ranked.insert(-1 if varies else len(ranked), littering)
    plans = [plan for start in range(len(ranked)) if (plan := _plan(ranked[start:], role))]
    sure = bool(plans) and not any(offer.step.folder for offer in plans[0])
    sure = sure and not (role == "test" and _drops_a_suite(plans[0], tiers.declared))
    unresolved = [[offer] for offer in _unresolved(tiers.declared, role)]
    guessed = varies and not any(ranked[:-1])
    if unresolved and (guessed or not sure):
        plans, sure = plans + unresolved, False
    choices: dict[tuple[str, ...], Choice] = {}
    for plan in plans:
        commands = list(dict.fromkeys(_spell(files, offer.step) for offer in plan))
        why = "; ".join(dict.fromkeys(f"{o.why}, in `{o.within}`" if o.within else o.why for o in plan))
        choices.setdefault(tuple(sorted(commands)), Choice(commands=commands, why=why))
    candidates = list(choices.values())[:MAX_CANDIDATES]
    return Found(chosen=candidates[0] if sure else None, candidates=candidates)


def _parts(offers: list[Offer], role: str) -> Iterator[Offer]:
    """The largest parts of each command that are safe and serve only this role."""
    seen: set[int] = set()
    for whole, why, _ in offers:
        waiting = [whole]
        while waiting:
            step = waiting.pop()
            aside = step.wrapper and mentions.is_aside(step.text.split(" -")[0])
            # A script among the tests, run by a task such as `test:size`, is seldom the test suite.
            aside |= bool(re.search(r" test[:_-](?!unit)", step.text)) and not any(
                e.tool for e in step.effects
            )
            if id(step) in seen or aside or _is_narrow(step, role):
                continue
            seen.add(id(step))
            if step.standalone and _serves(step, role):
                yield Offer(step, why, whole.text if step is not whole and whole.standalone else "")
            elif not step.optional and not (step.wrapper and re.search(PLACES["not_split"], step.text)):
                waiting += reversed(step.parts)


def _is_narrow(step: Step, role: str) -> bool:
    narrow = COMMANDS["narrow"]
    special = all(re.search(narrow["toolchain"], effect.text) for effect in step.effects)
    return bool((step.effects and special) or re.search(narrow[role], step.text))


def _serves(step: Step, role: str) -> bool:
    kinds = step.kinds - {"toothless"}
    if role == "gate":
        return bool(kinds) and kinds <= CHECKS
    # Tests that need a build stay with it, even if a linter runs too.
    return "test" in kinds and kinds <= {
        "test",
        "build",
        "prepares",
        *(CHECKS if "prepares" in kinds else ()),
    }


def _covers(step: Step) -> set[tuple[str, str, str]]:
    """(folder, ecosystem, kind) for each check and test in a step."""
    useful = [effect for effect in step.effects if effect.kind in CHECKS | {"test"}]
    return {(step.folder, ECOSYSTEM_OF.get(effect.tool, _ecosystem(step)), effect.kind) for effect in useful}


def _ecosystem(step: Step) -> str:
    """That of its runner: a script behind `npm test` does not stand for the Python tests too."""
    found: str = TOOLS.get(step.text.partition(" ")[0], {}).get("ecosystem", "any")
    return found if found in ECOSYSTEMS else "any"


def _drops_a_suite(plan: list[Offer], declared: list[Offer]) -> bool:
    """Whether an ecosystem that the plan leaves out has a test task, which could not be chosen."""
    served = {ecosystem for offer in plan for _, ecosystem, _ in _covers(offer.step)}
    return "any" not in served and any(
        re.search(PLACES["role_names"]["test"], step.text)
        and step.kinds & {"test", "watches", "unknown"}
        and _ecosystem(step) not in {*served, "any"}
        for step, *_ in declared
    )


def _rank(step: Step, role: str) -> tuple[object, ...]:
    whole = bool(re.search(COMMANDS["whole_project"], step.text))
    breadth = len({(e.tool, e.kind) for e in step.effects if e.kind in CHECKS}) if role == "gate" else 0
    return step.kinds == {"build"}, -breadth, not step.wrapper, not whole, len(step.text)


def _plan(tiers: list[list[Offer]], role: str) -> list[Offer]:
    """An ecosystem takes its commands from the first tier that has any. Later tiers add only a linter."""
    plan: list[Offer] = []
    covered: set[tuple[str, str, str]] = set()
    used: set[tuple[str, str, str]] = set()
    for tier in tiers:
        earlier = {cover[:2] for cover in covered if cover[2] != "format"}
        for offer in tier:
            step = offer.step
            covers = {cover for cover in _covers(step) if (cover[2] == "test") == (role == "test")}
            places = {cover[:2] for cover in covers}
            tools = {(step.folder, e.tool, e.kind) for e in step.effects if e.kind in CHECKS}
            generic = {ecosystem for _, ecosystem in places} == {"any"}
            if role == "test" or step.kinds == {"build"}:
                served = {cover[:2] for cover in covered if cover[2] != "format"}
                wanted = not (
                    places <= served or (plan and generic) or (step.folder, "any", "test") in covered
                )
                # Splitting a task must not drop some of its suites.
                wanted |= (
                    step.wrapper
                    and any(o.within and o.within == offer.within for o in plan)
                    and role == "test"
                )
            else:
                adds_linter = any(kind == "lint" for _, _, kind in covers - covered)
                wanted = (adds_linter or not places <= earlier) and not tools <= used and not generic
            if wanted:
                plan.append(offer)
                used |= tools
                covered |= covers
    # A check of spelling or of shell scripts is the gate only where there is no other.
    return plan or next((tier[:1] for tier in tiers if tier), [])


def _unresolved(declared: list[Offer], role: str) -> Iterator[Offer]:
    """Tasks named for the role that run something unknown, and nothing known to be unsafe."""
    allowed = {"unknown", *(CHECKS if role == "gate" else ("test", "build", "prepares"))}
    for step, why, _ in declared:
        suspect = any(re.search(COMMANDS["suspect"], effect.text) for effect in step.effects)
        named = re.search(PLACES["role_names"][role], step.text)
        if named and "unknown" in step.kinds and step.kinds <= allowed and not suspect:
            yield Offer(step, f"{why}, but {_fault(step)}")


def _fault(step: Step) -> str | None:
    for kind, meaning in FAULTS.items():
        culprits = sorted(effect.text for effect in step.effects if effect.kind == kind)
        if culprits and (kind != "toothless" or step.kinds == {kind}):
            culprit = culprits[0].replace("$UNKNOWN", "...")[:120]
            return f"{f'`{culprit}`' if culprit not in ('', step.text) else 'it'} {meaning}"
    if "test" in step.kinds and not _serves(step, "test"):
        return "it mixes checks and tests"
    return None if step.effects else "it checks nothing"


def _spell(files: Files, step: Step) -> str:
    """The command as it is run from the top, inside the project's environment."""
    text: str = COMMANDS["spellings"].get(step.text, step.text)
    tool = TOOLS.get(text.split()[0], {})
    if tool and not tool.get("system") and not step.wrapper:
        prefixes = ECOSYSTEMS.get(tool["ecosystem"], {}).get("prefixes", [])
        text = next((prefix for when, prefix in prefixes if files.matching(step.folder, [when])), "") + text
    return f"cd {shlex.quote(step.folder)} && {text}" if step.folder else text
