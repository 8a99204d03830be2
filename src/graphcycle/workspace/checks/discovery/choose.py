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

from graphcycle.rules.checks import Candidate, CheckKind
from graphcycle.workspace.checks.discovery import mentions
from graphcycle.workspace.checks.discovery.files import Files, work_tree
from graphcycle.workspace.checks.discovery.follow import Follower
from graphcycle.workspace.checks.discovery.invocations import CHECKS, FAULTS, Invocation, Kind, group
from graphcycle.workspace.checks.discovery.knowledge import COMMANDS, ECOSYSTEMS, SEARCH, TOOLS

MAX_CANDIDATES = 4
MAX_FOLDERS = 8
MAX_MENTIONS = 5000
ECOSYSTEM_OF = {tool["name"]: tool["ecosystem"] for tool in TOOLS.values()}


class Options(TypedDict):
    chosen: Candidate | None
    candidates: list[Candidate]


class Discovery(TypedDict):
    gate: Options
    test: Options
    sources: str
    rejected: list[Candidate]


class Offer(NamedTuple):
    invocation: Invocation
    why: str
    within: str = ""  # the command that it was split from


class Area(NamedTuple):
    folder: str
    ecosystem: str


class Cover(NamedTuple):
    """A kind of check or test that an area gets."""

    area: Area
    kind: Kind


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
    gate, test = _find(files, tiers, "gate", [""]), _find(files, tiers, "test", [""])
    if not (gate["chosen"] and test["chosen"]) and (folders := _project_folders(files)):
        tiers = _tiers(follower, ["", *folders])
        gate = gate if gate["chosen"] else _find(files, tiers, "gate", ["", *folders])
        test = test if test["chosen"] else _find(files, tiers, "test", ["", *folders])

    relevant = [invocation for invocation, *_ in tiers.ci if invocation.kinds & (CHECKS | {"test"})]
    relevant += [invocation for invocation, *_ in tiers.declared]
    rejected = {
        _spell(files, invocation): why
        for invocation in relevant
        if invocation.standalone and (why := _fault(invocation))
    }
    defined = sorted({source for part in group("", relevant).walk() for source in part.defined})
    basis = re.sub(r"(?<!\d)\d+\.\d+\.\d+", "", json.dumps([gate, test, defined]))
    return Discovery(
        gate=gate,
        test=test,
        sources=hashlib.sha256(basis.encode()).hexdigest(),
        rejected=[Candidate(commands=[command], why=why) for command, why in rejected.items()],
    )


def _tiers(follower: Follower, folders: list[str]) -> Tiers:
    def followed(*sources: Iterable[mentions.Mention]) -> list[Offer]:
        wanted = islice(chain(*sources), MAX_MENTIONS)
        found = [
            (follower.script(mention.script, mention.folder, strict=True), mention.why) for mention in wanted
        ]
        return [Offer(invocation, why) for script, why in found for invocation in script.parts]

    # Followed in reverse, so that a CI file too large to follow leaves the fallbacks intact.
    files = follower.files
    usual = followed(*(mentions.conventional(files, folder) for folder in folders))
    declared = followed(*(mentions.declared(follower, folder) for folder in folders))
    docs, ci = followed(mentions.in_docs(files)), followed(mentions.in_ci(files))
    return Tiers(ci, docs, declared, usual)


def _project_folders(files: Files) -> list[str]:
    signs = [f"*/{sign}" for ecosystem in ECOSYSTEMS.values() for sign in ecosystem["markers"]]
    folders = {dirname(path) for path, _ in files.matching("", signs)}
    wanted = (
        folder
        for folder in folders
        if re.fullmatch(r"(?!tests?$)\w[\w -]*", folder) and not mentions.is_aside(folder)
    )
    return sorted(wanted)[:MAX_FOLDERS]


def _find(files: Files, tiers: Tiers, role: CheckKind, folders: list[str]) -> Options:
    present = {"any", *(name for folder in folders for name in mentions.ecosystems(files, folder))}

    def belongs(invocation: Invocation) -> bool:
        foreign = len(present) > 1 and not {cover.area.ecosystem for cover in _covers(invocation)} <= present
        return invocation.folder in folders and (invocation.wrapper or not foreign)

    def litters(offer: Offer) -> bool:
        return any(re.search(COMMANDS["writes_reports"], effect.text) for effect in offer.invocation.effects)

    ranked = [
        sorted(
            (offer for offer in _parts(tier, role) if belongs(offer.invocation)),
            key=lambda offer: _rank(offer.invocation, role),
        )
        for tier in tiers
    ]
    # A report left in the work tree changes the tree under test, so such commands come late.
    littering = [offer for tier in ranked for offer in tier if litters(offer)]
    ranked = [[offer for offer in tier if not litters(offer)] for tier in ranked]
    varies = any(ECOSYSTEMS.get(name, {}).get("varies") for name in present)
    ranked.insert(-1 if varies else len(ranked), littering)
    selections = [selection for start in range(len(ranked)) if (selection := _select(ranked[start:], role))]
    sure = bool(selections) and not any(offer.invocation.folder for offer in selections[0])
    sure = sure and not (role == "test" and _drops_a_suite(selections[0], tiers.declared))
    unresolved = [[offer] for offer in _unresolved(tiers.declared, role)]
    guessed = varies and not any(ranked[:-1])
    if unresolved and (guessed or not sure):
        selections, sure = selections + unresolved, False
    choices: dict[tuple[str, ...], Candidate] = {}
    for selection in selections:
        commands = list(dict.fromkeys(_spell(files, offer.invocation) for offer in selection))
        reasons = (f"{offer.why}, in `{offer.within}`" if offer.within else offer.why for offer in selection)
        why = "; ".join(dict.fromkeys(reasons))
        choices.setdefault(tuple(sorted(commands)), Candidate(commands=commands, why=why))
    candidates = list(choices.values())[:MAX_CANDIDATES]
    return Options(chosen=candidates[0] if sure else None, candidates=candidates)


def _parts(offers: list[Offer], role: CheckKind) -> Iterator[Offer]:
    """The largest parts of each command that are safe and serve only this role."""
    seen: set[int] = set()
    for whole, why, _ in offers:
        waiting = [whole]
        while waiting:
            invocation = waiting.pop()
            if id(invocation) in seen or _is_aside(invocation) or _is_narrow(invocation, role):
                continue
            seen.add(id(invocation))
            if invocation.standalone and _serves(invocation, role):
                yield Offer(
                    invocation, why, whole.text if invocation is not whole and whole.standalone else ""
                )
            elif not invocation.optional and not (
                invocation.wrapper and re.search(SEARCH["not_split"], invocation.text)
            ):
                waiting += reversed(invocation.parts)


def _is_aside(invocation: Invocation) -> bool:
    if invocation.wrapper and mentions.is_aside(invocation.text.split(" -")[0]):
        return True
    # A script among the tests, run by a task such as `test:size`, is seldom the test suite.
    is_special_test = bool(re.search(r" test[:_-](?!unit)", invocation.text))
    return is_special_test and not any(effect.tool for effect in invocation.effects)


def _is_narrow(invocation: Invocation, role: CheckKind) -> bool:
    narrow = COMMANDS["narrow"]
    special = all(re.search(narrow["toolchain"], effect.text) for effect in invocation.effects)
    return bool((invocation.effects and special) or re.search(narrow[role], invocation.text))


def _serves(invocation: Invocation, role: CheckKind) -> bool:
    kinds = invocation.kinds - {"toothless"}
    if role == "gate":
        return bool(kinds) and kinds <= CHECKS
    # Tests that need a build stay with it, even if a linter runs too.
    allowed = {"test", "prepares", *CHECKS} if "prepares" in kinds else {"test", "build"}
    return "test" in kinds and kinds <= allowed


def _covers(invocation: Invocation) -> set[Cover]:
    useful = [effect for effect in invocation.effects if effect.kind in CHECKS | {"test"}]
    return {
        Cover(Area(invocation.folder, ECOSYSTEM_OF.get(effect.tool, _ecosystem(invocation))), effect.kind)
        for effect in useful
    }


def _ecosystem(invocation: Invocation) -> str:
    """That of its runner: a script behind `npm test` does not stand for the Python tests too."""
    found: str = TOOLS.get(invocation.text.partition(" ")[0], {}).get("ecosystem", "any")
    return found if found in ECOSYSTEMS else "any"


def _drops_a_suite(selection: list[Offer], declared: list[Offer]) -> bool:
    """Whether an ecosystem that the plan leaves out has a test task, which could not be chosen."""
    served = {cover.area.ecosystem for offer in selection for cover in _covers(offer.invocation)}
    return "any" not in served and any(
        re.search(SEARCH["role_names"]["test"], invocation.text)
        and invocation.kinds & {"test", "watches", "unknown"}
        and _ecosystem(invocation) not in {*served, "any"}
        for invocation, *_ in declared
    )


def _rank(invocation: Invocation, role: CheckKind) -> tuple[object, ...]:
    whole = bool(re.search(COMMANDS["whole_project"], invocation.text))
    breadth = (
        len({(effect.tool, effect.kind) for effect in invocation.effects if effect.kind in CHECKS})
        if role == "gate"
        else 0
    )
    return invocation.kinds == {"build"}, -breadth, not invocation.wrapper, not whole, len(invocation.text)


def _select(tiers: list[list[Offer]], role: CheckKind) -> list[Offer]:
    """An ecosystem takes its commands from the first tier that has any. Later tiers add only a linter."""
    selection: list[Offer] = []
    covered: set[Cover] = set()
    used: set[tuple[str, str, str]] = set()
    for tier in tiers:
        earlier = _served(covered)
        for offer in tier:
            invocation = offer.invocation
            covers = {cover for cover in _covers(invocation) if (cover.kind == "test") == (role == "test")}
            areas = {cover.area for cover in covers}
            tools = {
                (invocation.folder, effect.tool, effect.kind)
                for effect in invocation.effects
                if effect.kind in CHECKS
            }
            generic = {area.ecosystem for area in areas} == {"any"}
            if role == "test" or invocation.kinds == {"build"}:
                has_general_tests = Cover(Area(invocation.folder, "any"), "test") in covered
                redundant = areas <= _served(covered) or (bool(selection) and generic) or has_general_tests
                # Splitting a task must not drop some of its suites.
                has_sibling = bool(offer.within) and any(other.within == offer.within for other in selection)
                wanted = not redundant or (role == "test" and invocation.wrapper and has_sibling)
            else:
                adds_linter = any(cover.kind == "lint" for cover in covers - covered)
                wanted = (adds_linter or not areas <= earlier) and not tools <= used and not generic
            if wanted:
                selection.append(offer)
                used |= tools
                covered |= covers
    # A check of spelling or of shell scripts is the gate only where there is no other.
    return selection or next((tier[:1] for tier in tiers if tier), [])


def _served(covered: set[Cover]) -> set[Area]:
    return {cover.area for cover in covered if cover.kind != "format"}


def _unresolved(declared: list[Offer], role: CheckKind) -> Iterator[Offer]:
    """Tasks named for the role that run something unknown, and nothing known to be unsafe."""
    allowed = {"unknown", *(CHECKS if role == "gate" else ("test", "build", "prepares"))}
    for invocation, why, _ in declared:
        suspect = any(re.search(COMMANDS["suspect"], effect.text) for effect in invocation.effects)
        named = re.search(SEARCH["role_names"][role], invocation.text)
        if named and "unknown" in invocation.kinds and invocation.kinds <= allowed and not suspect:
            yield Offer(invocation, f"{why}, but {_fault(invocation)}")


def _fault(invocation: Invocation) -> str | None:
    for kind, meaning in FAULTS.items():
        culprits = sorted(effect.text for effect in invocation.effects if effect.kind == kind)
        if culprits and (kind != "toothless" or invocation.kinds == {kind}):
            culprit = culprits[0].replace("$UNKNOWN", "...")[:120]
            subject = "it" if culprit in ("", invocation.text) else f"`{culprit}`"
            return f"{subject} {meaning}"
    if "test" in invocation.kinds and not _serves(invocation, "test"):
        return "it mixes checks and tests"
    return None if invocation.effects else "it checks nothing"


def _spell(files: Files, invocation: Invocation) -> str:
    """The command as it is run from the top, inside the project's environment."""
    text: str = COMMANDS["spellings"].get(invocation.text, invocation.text)
    tool = TOOLS.get(text.split()[0], {})
    if tool and not tool.get("system") and not invocation.wrapper:
        prefixes = ECOSYSTEMS.get(tool["ecosystem"], {}).get("prefixes", [])
        text = (
            next((prefix for when, prefix in prefixes if files.matching(invocation.folder, [when])), "")
            + text
        )
    return f"cd {shlex.quote(invocation.folder)} && {text}" if invocation.folder else text
