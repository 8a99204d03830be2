"""The `Forge` for GitHub, through `gh api`."""

import re
from collections.abc import Iterator
from urllib.parse import urlencode

from graphcycle.errors import Refused
from graphcycle.rules.board.delivery import (
    ChangeRequest,
    FailedCheck,
    Issue,
    Listing,
    PullRequest,
    ReviewWanted,
    comment_in_words,
    is_for_the_writer,
)
from graphcycle.rules.board.names import PullRequestState
from graphcycle.rules.events import Json
from graphcycle.workspace.forge.client import Client, Hidden, Invalid
from graphcycle.workspace.forge.protocol import Repository, Source

CLIENT = Client(
    title="GitHub",
    program="gh",
    homepage="https://cli.github.com",
    public_host="github.com",
    host_variable="GH_HOST",
    quiet={"GH_PROMPT_DISABLED": "1", "GH_NO_UPDATE_NOTIFIER": "1"},
)
LIST_COMMAND = "gh pr list"
FAILED = ("failure", "error", "timed_out")
RUNNING = ("queued", "in_progress")
LOOK = """
query PullRequest($owner: String!, $name: String!, $number: Int!) {
  repository(owner: $owner, name: $name) {
    pullRequest(number: $number) {
      state title body baseRefName baseRefOid headRefOid viewerDidAuthor
      author { login }
      mergeCommit { oid }
      comments(last: 100) { nodes { id body isMinimized author { login } } }
      reviews(last: 100, states: [APPROVED, CHANGES_REQUESTED, COMMENTED]) {
        nodes {
          id state body authorCanPushToRepository
          author { login }
          comments(first: 100) { totalCount nodes { path originalLine body replyTo { body } } }
        }
      }
    }
  }
}
"""
REVIEWS_WANTED = """
query ReviewsWanted($search: String!) {
  search(query: $search, type: ISSUE, first: 50) {
    nodes { ... on PullRequest { number url title headRefOid } }
  }
}
"""


def current_name(where: Repository) -> Repository:
    return Repository(where.host, CLIENT.json(where.host, "GET", f"repos/{where.name}")["full_name"])


def _listing(pull: Json) -> Listing:
    state: PullRequestState = "merged" if pull["merged_at"] else pull["state"]
    return Listing(
        pull["number"], pull["html_url"], state, pull["base"]["ref"], pull["head"]["sha"], pull["body"] or ""
    )


def _head(source: Source) -> str:
    return f"{source.repository.name.partition('/')[0]}:{source.branch}"


def pulls_from(where: Repository, source: Source) -> list[Listing]:
    query = urlencode({"head": _head(source), "state": "all", "per_page": 100})
    return list(map(_listing, CLIENT.json(where.host, "GET", f"repos/{where.name}/pulls?{query}")))


def create(where: Repository, source: Source, base: str, title: str, description: str) -> Listing:
    fields = {"head": _head(source), "base": base, "title": title, "body": description}
    return _listing(CLIENT.json(where.host, "POST", f"repos/{where.name}/pulls", fields))


def _patch(where: Repository, number: int, fields: Json) -> Listing:
    return _listing(CLIENT.json(where.host, "PATCH", f"repos/{where.name}/pulls/{number}", fields))


def update(
    where: Repository, number: int, *, base: str | None = None, description: str | None = None
) -> Listing:
    fields = {"body": description, "base": base}
    return _patch(where, number, {name: value for name, value in fields.items() if value is not None})


def reopen(where: Repository, number: int) -> Listing | None:
    try:
        return _patch(where, number, {"state": "open"})
    except Invalid:
        return None


def _graphql(where: Repository, query: str, variables: Json) -> Json:
    data: Json = CLIENT.json(where.host, "POST", "graphql", {"query": query, "variables": variables})["data"]
    return data


def _review_in_words(review: Json, own: bool) -> str:
    comments = review["comments"]["nodes"]
    parts = [review["body"].strip()] if not own or is_for_the_writer(review["body"]) else []
    for comment in comments:
        if not own or is_for_the_writer(comment["body"]):
            earlier = comment["replyTo"] and comment["replyTo"]["body"]
            parts.append(comment_in_words(comment["body"], comment["path"], comment["originalLine"], earlier))
    if more := review["comments"]["totalCount"] - len(comments):
        parts.append(f"({more} more comments are on the pull request.)")
    return "\n\n".join(filter(None, parts))


def _from_reviewers(pull: Json) -> list[ChangeRequest]:
    requests: list[ChangeRequest] = []
    for review in pull["reviews"]["nodes"]:
        if not review["author"] or not review["authorCanPushToRepository"]:
            continue
        author = review["author"]["login"]
        if review["state"] == "APPROVED":
            requests = [request for request in requests if request.author != author]
        elif review["state"] == "CHANGES_REQUESTED":
            requests.append(ChangeRequest(review["id"], author, _review_in_words(review, own=False)))
    return requests


def _from_author(pull: Json) -> Iterator[ChangeRequest]:
    """GitHub lets no author request changes. Their comment on a line is a review that only comments."""
    if not pull["viewerDidAuthor"]:
        return
    author = pull["author"]
    for review in pull["reviews"]["nodes"]:
        if review["author"] == author and (text := _review_in_words(review, own=True)):
            yield ChangeRequest(review["id"], author["login"], text)
    for comment in pull["comments"]["nodes"]:
        if comment["author"] == author and not comment["isMinimized"] and is_for_the_writer(comment["body"]):
            yield ChangeRequest(comment["id"], author["login"], comment["body"].strip())


def look(where: Repository, number: int) -> PullRequest:
    owner, _, name = where.name.partition("/")
    pull = _graphql(where, LOOK, {"owner": owner, "name": name, "number": number})["repository"][
        "pullRequest"
    ]
    requests = [*_from_reviewers(pull), *_from_author(pull)]
    merge = pull["mergeCommit"] and pull["mergeCommit"]["oid"]
    return PullRequest(
        pull["state"].lower(),
        pull["baseRefName"],
        pull["baseRefOid"],
        pull["headRefOid"],
        merge,
        requests,
        description=f"{pull['title']}\n\n{pull['body']}",
    )


def _failed_run(where: Repository, run: Json) -> FailedCheck:
    said = (*(run["output"][part] for part in ("title", "summary", "text")), run["html_url"])
    # A job of GitHub Actions has the id of its check run. Other apps keep their logs elsewhere.
    is_job = run["app"] and run["app"]["slug"] == "github-actions"
    log = f"repos/{where.name}/actions/jobs/{run['id']}/logs" if is_job else None
    return FailedCheck(run["name"], "\n".join(filter(None, said)), log)


def _reported(where: Repository, head: str, path: str, key: str) -> list[Json]:
    """A token need not be allowed to read checks, and all else works without them."""
    try:
        return list(
            CLIENT.json(where.host, "GET", f"repos/{where.name}/commits/{head}/{path}?per_page=100")[key]
        )
    except Hidden:
        return []


def failed_checks(where: Repository, number: int, head: str) -> list[FailedCheck]:
    runs = _reported(where, head, "check-runs", "check_runs")
    if any(run["status"] in RUNNING for run in runs):
        return []
    failed = [_failed_run(where, run) for run in runs if run["conclusion"] in FAILED]
    for status in _reported(where, head, "status", "statuses"):
        if status["state"] in FAILED:
            summary = "\n".join(filter(None, (status["description"], status["target_url"])))
            failed.append(FailedCheck(status["context"], summary, None))
    return failed


def log(where: Repository, path: str) -> bytes:
    """Each line begins with its time, and the job's tidying follows its last error."""
    whole = re.sub(rb"(?m)^(\xef\xbb\xbf)?[\dT:.-]{19,}Z ", b"", CLIENT.raw(where.host, "GET", path))
    before, mark, after = whole.rpartition(b"##[error]")
    return before + mark + after.partition(b"\n")[0] if mark else whole


def issue(where: Repository, number: int) -> Issue:
    found = CLIENT.json(where.host, "GET", f"repos/{where.name}/issues/{number}")
    if "pull_request" in found:
        raise Refused(f"#{number} is a pull request, not an issue. See `gh issue list`.")
    author = found["user"]["login"] if found["user"] else "ghost"
    return Issue(found["html_url"], author, found["title"], found["body"] or "")


def reviews_wanted(where: Repository) -> list[ReviewWanted]:
    search = f"repo:{where.name} is:pr is:open draft:false review-requested:@me"
    pulls = _graphql(where, REVIEWS_WANTED, {"search": search})["search"]["nodes"]
    return [ReviewWanted(pull["number"], pull["url"], pull["title"], pull["headRefOid"]) for pull in pulls]
