"""The `Forge` for GitHub, through `gh api`, which holds the login and prints the server's own JSON."""

import json
import os
import re
import shutil
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from graphcycle.errors import Refused
from graphcycle.rules.board.delivery import ChangeRequest, Listing, PullRequest
from graphcycle.rules.board.names import PullRequestState
from graphcycle.rules.events import Json
from graphcycle.workspace.forge.protocol import Repository, Source
from graphcycle.workspace.git import Repo, remotes, setting
from graphcycle.workspace.processes import process

TITLE = "GitHub"
LIST_COMMAND = "gh pr list"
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


class _Invalid(Refused):
    """GitHub understood the request and will not do it, so a retry would not help."""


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
        details = [str(error.get("message", error) if isinstance(error, dict) else error) for error in errors]
        kind = _Invalid if "HTTP 422" in said else Refused
        raise kind(
            " ".join([f"{host} refused: {said}", *(detail for detail in details if detail not in said)])
        )
    return reply


def _behind_alias(host: str) -> str:
    settings = process.run(["ssh", "-G", host], Path("/"), timeout=TIMEOUT_SECONDS).stdout
    found = re.search(r"(?m)^hostname (\w[\w.-]*)$", settings.decode(errors="replace"))
    return found[1] if found else host


def is_default(repo: Repo, remote: str) -> bool:
    """As `gh repo set-default` records it."""
    return setting(repo, f"remote.{remote}.gh-resolved") == "base"


def repository(repo: Repo, remote: str) -> Repository | None:
    urls = remotes.addresses(repo, remote)
    found = next(filter(None, (ADDRESS.fullmatch(url) for url in urls if ":" in url)), None)
    if not found:
        return None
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
    return Repository(where.host, _api(where.host, "GET", f"repos/{where.name}")["full_name"])


def _listing(pull: Json) -> Listing:
    state: PullRequestState = "merged" if pull["merged_at"] else pull["state"]
    return Listing(
        pull["number"], pull["html_url"], state, pull["base"]["ref"], pull["head"]["sha"], pull["body"] or ""
    )


def _head(source: Source) -> str:
    return f"{source.repository.name.partition('/')[0]}:{source.branch}"


def pulls_from(where: Repository, source: Source) -> list[Listing]:
    query = urlencode({"head": _head(source), "state": "all", "per_page": 100})
    return list(map(_listing, _api(where.host, "GET", f"repos/{where.name}/pulls?{query}")))


def create(where: Repository, source: Source, base: str, title: str, description: str) -> Listing:
    fields = {"head": _head(source), "base": base, "title": title, "body": description}
    return _listing(_api(where.host, "POST", f"repos/{where.name}/pulls", fields))


def _patch(where: Repository, number: int, fields: Json) -> Listing:
    return _listing(_api(where.host, "PATCH", f"repos/{where.name}/pulls/{number}", fields))


def update(
    where: Repository, number: int, *, base: str | None = None, description: str | None = None
) -> Listing:
    fields = {"body": description, "base": base}
    return _patch(where, number, {name: value for name, value in fields.items() if value is not None})


def reopen(where: Repository, number: int) -> Listing | None:
    try:
        return _patch(where, number, {"state": "open"})
    except _Invalid:
        return None


def _change_request(node: Json) -> ChangeRequest:
    comments = node["comments"]["nodes"]
    parts = [node["body"].strip()]
    for comment in comments:
        path, line = comment["path"], comment["originalLine"]
        place = f"{path}:{line}" if line else path
        parts.append(f"{place}: {comment['body'].strip()}")
    if more := node["comments"]["totalCount"] - len(comments):
        parts.append(f"({more} more comments are on the pull request.)")
    return ChangeRequest(node["id"], node["author"]["login"], "\n\n".join(filter(None, parts)))


def look(where: Repository, number: int) -> PullRequest:
    owner, name = where.name.split("/")
    query = {"query": LOOK, "variables": {"owner": owner, "name": name, "number": number}}
    pull = _api(where.host, "POST", "graphql", query)["data"]["repository"]["pullRequest"]
    requests: list[ChangeRequest] = []
    for node in pull["reviews"]["nodes"]:
        if not node["author"] or not node["authorCanPushToRepository"]:
            continue
        if node["state"] == "APPROVED":
            requests = [request for request in requests if request.author != node["author"]["login"]]
        else:
            requests.append(_change_request(node))
    merge = pull["mergeCommit"] and pull["mergeCommit"]["oid"]
    return PullRequest(
        pull["state"].lower(), pull["baseRefName"], pull["baseRefOid"], pull["headRefOid"], merge, requests
    )
