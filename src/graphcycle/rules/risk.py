"""Signs that a change deserves elevated assurance."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple, Protocol

from graphcycle.rules.path_kinds import is_documentation, is_generated, is_implementation, is_test

MANY_FILES = 8
MANY_LINES = 500
LONGEST_LINE = 500


class Patched(Protocol):
    """What is read here of a changed file."""

    @property
    def path(self) -> str: ...
    @property
    def added(self) -> int: ...
    @property
    def deleted(self) -> int: ...
    @property
    def binary(self) -> bool: ...
    @property
    def patch(self) -> str: ...


class Hazard(NamedTuple):
    name: str
    path: str
    """Matched against a path in lower case, with `_` between words."""
    symbol: str
    """Matched against added and removed lines, without comments."""


def _words(words: str) -> str:
    return rf"(?<![a-z])({words})(?![a-z])"


HAZARDS = (
    Hazard(
        "auth",
        _words(
            "auth[nz]?|oauth|authenticat(ion|or|e)|authori[sz](ation|er|e)|login|sso|saml|oidc|jwt|rbac|passwords?"
        ),
        r"\b(jwt\.(en|de)code|jwt\.(sign|verify)|(check|verify|hash)_?[pP]assword|(login|permission)_required"
        r"|[iI]s_?[aA]uth(enticated|orized)|is_superuser|csrf_exempt|PreAuthorize|authenticate(_user!|(?=\()))"
        r"|\[(Authorize|AllowAnonymous)\b",
    ),
    Hazard(
        "crypto",
        _words("crypto|cryptography|(en|de)crypt(ion|or)?|ciphers?|tls|keystore"),
        r"\b(hmac\.(new|New|compare_digest)|create(Cipheriv|Decipheriv|Hmac|Sign)|bcrypt|scrypt|argon2|pbkdf2\w*"
        r"|AES-?GCM|Fernet|Cipher\.getInstance|crypto\.subtle|crypto/(aes|rsa|ecdsa|ed25519|cipher)"
        r"|cryptography\.hazmat|InsecureSkipVerify|rejectUnauthorized|CERT_NONE|verify=False"
        r"|(en|de)crypt(?=\())",
    ),
    Hazard(
        "payments",
        _words("payments?|billing|invoic(es?|ing)|refunds?|payouts?|stripe|paypal"),
        r"\b([sS]tripe\.[A-Za-z]\w+|PaymentIntent|braintree|(charge|refund|capture)_?([cC]ard|[pP]ayment))",
    ),
    Hazard(
        "migrations",
        r"(^|/)(migrations?|db/migrate|alembic/versions|db/changelog)/",
        r"\b(ALTER TABLE|alter table|op\.(add|alter|drop)_column)\b",
    ),
    Hazard(
        "irreversible operations",
        r"(?!)",
        r"\b((?i:drop (table|database|schema|column)|truncate table)|DELETE FROM|rmtree"
        r"|remove_dir_all|os\.RemoveAll"
        r"|rm_rf|rm -(rf|fr) +[\"']?[$/~]|(delete|destroy|drop)_all"
        r"|deleteMany|delete_(bucket|objects)|push (--force|-f)|reset --hard|terraform destroy)",
    ),
    Hazard(
        "concurrency",
        _words("concurrency|mutex|semaphore|thread_?pool"),
        r"\b(threading\.(R?Lock|Thread|Condition|Event)|multiprocessing\.[A-Z]\w+|asyncio\.(Lock|Condition)"
        r"|(Thread|Process)PoolExecutor|Semaphore|sync\.(RWMutex|Mutex|WaitGroup|Cond)|go func"
        r"|(thread|tokio)::spawn|synchronized(?= ?[({]| \w+ \w+\()"
        r"|(Mutex|RwLock)(::|\.)new|Atomic(Integer|Long|Boolean|Reference|Usize|Bool|U64)"
        r"|ReentrantLock|Interlocked|Thread\.new|new (Thread|Worker)(?=\()|pthread_\w+"
        r"|std::(mutex|thread|atomic)|select_for_update|FOR UPDATE)",
    ),
    Hazard(
        "public contracts",
        r"\.(proto|graphqls?|thrift|avsc|wsdl)$|(^|/|\.)(openapi|swagger|asyncapi)[^/]*\.(ya?ml|json)$",
        r"(?!)",
    ),
)

EXPORTED = re.compile(
    r"export (?:default )?(?:async )?(?:function|class|const|interface|type|enum) (\w+)"
    r"|pub (?:async )?(?:fn|struct|enum|trait) (\w+)|func ([A-Z]\w*)"
    r"|\s*@?(?:app|router|bp|api)\.(?:route|get|post|put|patch|delete)\([\"'](/[^\"']*)"
)
NOT_LOGIC = re.compile(r"\.(s?css|less|svg|po|txt|csv)$|^\.github/")
COMMENT = re.compile(r"(^|\s)(#|//|/\*|-- ).*|^\s*\* .*")


def triggers(changes: Sequence[Patched]) -> list[str]:
    """One reason for each trigger that matches."""
    written = [change for change in changes if _is_written_by_hand(change)]
    logic = [change for change in written if not NOT_LOGIC.search(change.path)]
    lines = {change.path: (_lines(change, "+"), _lines(change, "-")) for change in logic}
    code = [path for path, edit in lines.items() if is_implementation(path) and not _is_only_layout(*edit)]
    reasons = []
    for hazard in HAZARDS:
        if sign := next(_signs(hazard, lines), None):
            reasons.append(f"{hazard.name}: {sign}")
    if len(code) >= MANY_FILES:
        reasons.append(f"size: {len(code)} implementation files")
    if (count := sum(change.added + change.deleted for change in written)) >= MANY_LINES:
        reasons.append(f"size: {count} changed lines")
    return reasons


def _is_written_by_hand(change: Patched) -> bool:
    says_generated = re.search(
        r"(?m)^[+ ]\W*(Code generated .*DO NOT EDIT|@generated\b)", change.patch[:1000]
    )
    path = change.path
    return not (
        change.binary or says_generated or is_generated(path) or is_test(path) or is_documentation(path)
    )


def _lines(change: Patched, prefix: str) -> list[str]:
    """The lines of code that were added, or removed."""
    hunks = change.patch[max(0, change.patch.find("@@ -")) :]
    lines = (line[1:LONGEST_LINE] for line in hunks.split("\n") if line.startswith(prefix))
    return [code for line in lines if (code := COMMENT.sub("", line).rstrip())]


def _is_only_layout(added: list[str], removed: list[str]) -> bool:
    return "".join(added).split() == "".join(removed).split()


def _signs(hazard: Hazard, lines: dict[str, tuple[list[str], list[str]]]) -> Iterator[str]:
    for path, (added, removed) in lines.items():
        if _is_only_layout(added, removed):
            continue
        if re.search(hazard.path, re.sub(r"(?<=[a-z])(?=[A-Z])", "_", path).lower()):
            yield path
        if is_implementation(path) and (found := re.search(hazard.symbol, "\n".join(added + removed))):
            yield f"`{found[0]}` in {path}"
    if hazard.name == "public contracts":
        kept = {name for added, _ in lines.values() for name in _exported(added)}
        for path, (_, removed) in lines.items():
            yield from (f"`{name}` removed from {path}" for name in _exported(removed) if name not in kept)


def _exported(lines: list[str]) -> list[str]:
    return ["".join(found.groups("")) for line in lines if (found := EXPORTED.match(line))]
