"""The one way to reach GitHub: `gh api`, which holds the login and prints the server's own JSON."""

import json
import os
import re
import shutil
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlencode

from graphcycle.errors import Refused
from graphcycle.rules.events import Json
from graphcycle.workspace.git import Repo, remotes
from graphcycle.workspace.processes import process

PUBLIC = "github.com"
TIMEOUT_SECONDS = 60
NO_LOGIN = 4
"""The exit status of `gh` when it has no token."""
DECORATING = ("GH_FORCE_TTY", "CLICOLOR_FORCE", "GH_DEBUG", "DEBUG")
ADDRESS = re.compile(
    r"(?:(?P<web>https?://)|[a-z+]+://)?(?:[^/]*@)?(?P<host>\w[\w.-]*)(?::\d+/|:/?|/)"
    r"(?P<name>\w[\w.-]*/[\w.-]+?)(?:\.git)?/?",
    re.ASCII,
)
LOOK = """
query PullRequest($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) {
    pullRequest(number: $number) {
      state baseRefName baseRefOid headRefOid
      mergeCommit { oid }
      reviews(last: 100, states: [APPROVED, CHANGES_REQUESTED]) {
        nodes {
          id state body authorCanPushToRepository
          author { login }
          comments(first: 100) { totalCount nodes { path originalLine body } }
        }
      }
    }
  }
}
"""


class Invalid(Refused):
    """GitHub understood the request and will not do it, so a retry would not help."""


class Repository(NamedTuple):
    host: str
    name: str
    """With its owner: `acme/shop`."""


class Review(NamedTuple):
    id: str
    author: str
    text: str


class PullRequest(NamedTuple):
    state: str
    """open, closed or merged."""
    base_branch: str
    base: str
    head: str
    merge: str | None
    requests: list[Review]
    """Requests for changes from people with write access, unless they have approved since."""


def _gh(*args: str, stdin: bytes = b"") -> process.Finished:
    if not shutil.which("gh"):
        raise Refused("Pull requests need `gh`. Install it from https://cli.github.com, and log in.")
    environment = {name: value for name, value in os.environ.items() if name not in DECORATING}
    environment |= {"GH_PROMPT_DISABLED": "1", "GH_NO_UPDATE_NOTIFIER": "1"}
    done = process.run(["gh", *args], Path("/"), env=environment, stdin=stdin, timeout=TIMEOUT_SECONDS)
    if done.timed_out:
        raise Refused(f"GitHub did not answer within {TIMEOUT_SECONDS} s. Try again.")
    return done


def _no_login(host: str) -> Refused:
    return Refused(f"`gh` has no working login for {host}. Run `gh auth login --hostname {host}`.")


def _api(host: str, method: str, path: str, body: Json | None = None) -> Any:
    sent = ("--input", "-") if body else ()
    done = _gh("api", "--hostname", host, "--method", method, *sent, path, stdin=json.dumps(body).encode())
    said = done.stderr.decode(errors="replace").strip()[-500:]
    if done.status == NO_LOGIN or (done.status and "HTTP 401" in said):
        raise _no_login(host)
    try:
        reply = json.loads(done.stdout)
    except ValueError:
        raise Refused(f"{host} gave no usable answer: {said or 'it is not JSON'}. Try again.") from None
    if done.status:
        # Of a refused request, `gh` itself may report no more than "Validation Failed".
        errors = reply.get("errors", [])
        details = [str(each.get("message", each) if isinstance(each, dict) else each) for each in errors]
        kind = Invalid if "HTTP 422" in said else Refused
        raise kind(" ".join([f"{host} refused: {said}", *(each for each in details if each not in said)]))
    return reply


def _behind_alias(host: str) -> str:
    settings = process.run(["ssh", "-G", host], Path("/"), timeout=TIMEOUT_SECONDS).stdout
    found = re.search(r"(?m)^hostname (\w[\w.-]*)$", settings.decode(errors="replace"))
    return found[1] if found else host


def repository(repo: Repo, remote: str) -> Repository:
    """Where a remote is on GitHub."""
    urls = remotes.addresses(repo, remote)
    found = next(filter(None, (ADDRESS.fullmatch(url) for url in urls if ":" in url)), None)
    if not found:
        raise Refused(f"The remote {remote} is not on GitHub, so it has no pull requests.")
    host = found["host"].lower()
    if host != PUBLIC and not found["web"]:
        host = _behind_alias(host)
    if host.endswith(f".{PUBLIC}"):
        host = PUBLIC
    # `gh api` would send a token from the environment to any host that it is given.
    if host != PUBLIC and _gh("auth", "status", "--hostname", host).status:
        raise _no_login(host)
    return Repository(host, found["name"])


def current_name(where: Repository) -> Repository:
    """After any rename. This also proves the login."""
    return Repository(where.host, _api(where.host, "GET", f"repos/{where.name}")["full_name"])


def pulls_from(where: Repository, head: str) -> list[Json]:
    """In any state, newest first. `head` is `owner:branch`."""
    query = urlencode({"head": head, "state": "all", "per_page": 100})
    return list(_api(where.host, "GET", f"repos/{where.name}/pulls?{query}"))


def create(where: Repository, **fields: str) -> Json:
    return dict(_api(where.host, "POST", f"repos/{where.name}/pulls", fields))


def update(where: Repository, number: int, **fields: str) -> Json:
    return dict(_api(where.host, "PATCH", f"repos/{where.name}/pulls/{number}", fields))


def _review(node: Json) -> Review:
    comments = node["comments"]["nodes"]
    parts = [node["body"].strip()]
    for each in comments:
        place = f"{each['path']}:{each['originalLine']}" if each["originalLine"] else each["path"]
        parts.append(f"{place}: {each['body'].strip()}")
    if more := node["comments"]["totalCount"] - len(comments):
        parts.append(f"({more} more comments are on the pull request.)")
    return Review(node["id"], node["author"]["login"], "\n\n".join(filter(None, parts)))


def look(where: Repository, number: int) -> PullRequest:
    owner, name = where.name.split("/")
    query = {"query": LOOK, "variables": {"owner": owner, "name": name, "number": number}}
    pull = _api(where.host, "POST", "graphql", query)["data"]["repository"]["pullRequest"]
    requests: list[Review] = []
    for node in pull["reviews"]["nodes"]:
        if not node["author"] or not node["authorCanPushToRepository"]:
            continue
        if node["state"] == "APPROVED":
            requests = [each for each in requests if each.author != node["author"]["login"]]
        else:
            requests.append(_review(node))
    merge = pull["mergeCommit"] and pull["mergeCommit"]["oid"]
    return PullRequest(
        pull["state"].lower(), pull["baseRefName"], pull["baseRefOid"], pull["headRefOid"], merge, requests
    )
