"""Which words of a text are secrets."""

import re
from collections.abc import Callable, Iterator

import redact_secret

NAME = re.compile(
    r"""(?<![\w./-])([\w.-]++)\\?["']?\]?(?:[ \t]*(?:=>?|:(?!//))[ \t]*|(?<=(?i:password))(?: +|>))"""
)
VALUE = re.compile(
    r"""\\?"(?P<double>(?:[^"\\\n]|\\[^"\n])*+)\\?"|'(?P<single>[^'\n]*)'|(?P<bare>[^\s<{\[][^\s<]{,500})"""
)
ABOUT_ONE = re.compile(r"(?i)(.*[_.-])?(public|publishable|anon)|.*[_.-](name|arn|path|file|prefix|id)$")
PASSWORD = re.compile(r"(?i)secret|passw|passphrase|(pass|[_.-]pwd|[_.-]pw)\d*$")
CREDENTIAL = re.compile(rf"{PASSWORD.pattern}|(key|token|auth|salt|credential)s?\d*($|[_.-])")
COMMONPLACE = re.compile(
    r"(?i)password|postgres(ql)?|secret|change_?me|example|testing|default|development|production|localhost"
    r"|(en|dis)abled|required|undefined|\w+://[a-z\d.:-]*[a-z/_]*|[~.]?(/[\w.@-]+){2,}/?|\$[{(]\w.*|\$[A-Z_]+"
    r"|\{\{.*|<.*>|\[secret\]"
)
TOKEN = re.compile(r"[\w+/=.~-]{16,}", re.ASCII)
WORD = re.compile(r"[A-Z]?[a-z]{3,}|[A-Z]{4,}")
TURN = re.compile(r"\d(?=[A-Za-z])|[A-Za-z](?=\d)|[a-z](?=[A-Z])")
NO_LIMITS = redact_secret.WholeInputLimits(max_input_bytes=2**31, max_findings=2**31)


def is_key(value: str) -> bool:
    """Too long and too mixed for two people to choose it. Names and phrases are mostly words."""
    if len(value) < 16 or re.search(r"\s|://", value):
        return False
    return len(TURN.findall(value)) >= 4 and len(WORD.sub("", value)) >= 0.3 * len(value)


def is_unguessable(secret: str) -> bool:
    """Whether a text that holds this known secret must have copied it."""
    return is_key(secret) or bool(re.fullmatch(r"([a-z]+_)*(?=.*\d)(?=.*[A-Za-z])[A-Za-z\d]{16,}", secret))


def recognised(text: str) -> Iterator[str]:
    """Those that show in any text: well-known shapes, and keys under a credential's name."""
    for found in redact_secret.scan(text.encode(errors="replace").decode(), limits=NO_LIMITS):
        value = text[found.start : found.end]
        if found.type == "private_key":
            # Only the key's own lines, or code could be hidden from a critic between its markers.
            yield from filter(is_key, TOKEN.findall(value.replace("\\n", "\n")))
        # That kind takes `password = form.password` for a secret.
        elif found.type != "contextual_secret" and _is_worth_masking(value):
            yield value
    for _, value, _ in _settings(text, _is_credential):
        if (token := TOKEN.match(value)) and is_key(token[0]):
            yield token[0]


def in_file(text: str, *, is_code: bool, is_secret: bool) -> Iterator[str]:
    """Those of a file that no commit holds."""
    yield from recognised(text)
    if is_secret and re.fullmatch(r"[^\s=]{6,}=*", text.strip()):
        yield text.strip()
    for name, value, is_quoted in _settings(text):
        if is_quoted or not is_code:
            yield from _of_setting(name, value)


def evident(text: str, *, is_code: bool) -> Iterator[str]:
    """Those that no translation, id or hash could be taken for."""
    yield from recognised(text)
    for name, value, is_quoted in _settings(text, lambda name: bool(PASSWORD.search(name))):
        if (is_quoted or not is_code) and _has_letter_and_digit(value):
            yield from _of_setting(name, value)


def in_variable(name: str, text: str) -> set[str]:
    return {*_of_setting(name, text), *in_file(text, is_code=False, is_secret=False)}


def long_settings(text: str) -> Iterator[str]:
    return (value for _, value, _ in _settings(text) if len(value) >= 12 and _is_worth_masking(value))


def _of_setting(name: str, value: str) -> Iterator[str]:
    if ABOUT_ONE.match(name) or not _is_worth_masking(value):
        return
    is_word = re.fullmatch(r"[A-Z][a-z]+|[a-z]{,7}|[A-Z].* .*|\d{,7}", value)
    if (
        (PASSWORD.search(name) and not is_word)
        or (CREDENTIAL.search(name) and (_has_letter_and_digit(value) or is_key(value)))
        or (TOKEN.fullmatch(value) and is_key(value) and value not in (value.lower(), value.upper()))
    ):
        yield value


def _has_letter_and_digit(word: str) -> bool:
    return bool(re.search(r"\d", word) and re.search(r"[A-Za-z]", word)) and " " not in word


def _is_credential(name: str) -> bool:
    return bool(CREDENTIAL.search(name)) and not ABOUT_ONE.match(name)


def _is_worth_masking(value: str) -> bool:
    """Masking `true`, `3000` or `postgres` would only garble the text."""
    return len(value) >= 6 and (is_key(value) or not COMMONPLACE.fullmatch(value))


def _settings(text: str, wanted: Callable[[str], bool] = bool) -> Iterator[tuple[str, str, bool]]:
    """Each name and value, and whether the value is in quotes. One may lie inside another, as in a URL."""
    for name in NAME.finditer(text):
        if wanted(name[1]) and (value := VALUE.match(text, name.end())):
            bare = value["bare"]
            yield name[1], bare.rstrip(",;\"'") if bare else value[value.lastgroup or 0], not bare
