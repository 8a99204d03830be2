"""The `Forge` for GitLab, through `glab api`. A pull request is a merge request, numbered by its iid."""

import re
from collections.abc import Iterator
from urllib.parse import quote, urlencode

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
from graphcycle.workspace.forge.client import Client, Invalid
from graphcycle.workspace.forge.protocol import Repository, Source

CLIENT = Client(
    title="GitLab",
    program="glab",
    homepage="https://gitlab.com/gitlab-org/cli",
    public_host="gitlab.com",
    host_variable="GITLAB_HOST",
    quiet={"GLAB_NO_PROMPT": "true", "GLAB_CHECK_UPDATE": "false", "GLAB_SEND_TELEMETRY": "false"},
)
LIST_COMMAND = "glab mr list"
STATES: dict[str, PullRequestState] = {
    "opened": "open",
    "locked": "open",
    "closed": "closed",
    "merged": "merged",
}
"""It is locked for a moment while it is being merged."""
DEVELOPER = 30
"""The lowest access level that may push."""
NOT_YET_REVIEWED = ("unreviewed", "review_started")
PAGE, MOST_PAGES = 100, 10


def _project(where: Repository) -> str:
    return f"projects/{quote(where.name, safe='')}"


def _merge_request(where: Repository, number: int) -> str:
    return f"{_project(where)}/merge_requests/{number}"


def _get(where: Repository, path: str) -> Json:
    found: Json = CLIENT.json(where.host, "GET", path)
    return found


def _all(where: Repository, path: str, query: Json | None = None) -> Iterator[Json]:
    for page in range(1, MOST_PAGES + 1):
        asked = urlencode({**(query or {}), "per_page": PAGE, "page": page})
        entries = CLIENT.json(where.host, "GET", f"{path}?{asked}")
        yield from entries
        if len(entries) < PAGE:
            return


def current_name(where: Repository) -> Repository:
    _get(where, "user")  # A public project can be read with no login.
    return Repository(where.host, _get(where, _project(where))["path_with_namespace"])


def _listing(merge: Json) -> Listing:
    state, description = STATES[merge["state"]], merge["description"] or ""
    return Listing(merge["iid"], merge["web_url"], state, merge["target_branch"], merge["sha"], description)


def _id(where: Repository) -> int:
    return int(_get(where, _project(where))["id"])


def pulls_from(where: Repository, source: Source) -> list[Listing]:
    """Any fork can have a branch of this name."""
    query = {"source_branch": source.branch, "state": "all"}
    named = list(_all(where, f"{_project(where)}/merge_requests", query))
    own = _id(source.repository) if named else None
    return [_listing(merge) for merge in named if merge["source_project_id"] == own]


def create(where: Repository, source: Source, base: str, title: str, description: str) -> Listing:
    """It is made in the project that has the branch."""
    fields: Json = {
        "source_branch": source.branch,
        "target_branch": base,
        "title": title,
        "description": description,
    }
    if source.repository != where:
        fields["target_project_id"] = _id(where)
    return _listing(CLIENT.json(where.host, "POST", f"{_project(source.repository)}/merge_requests", fields))


def _put(where: Repository, number: int, fields: Json) -> Listing:
    return _listing(CLIENT.json(where.host, "PUT", _merge_request(where, number), fields))


def update(
    where: Repository, number: int, *, base: str | None = None, description: str | None = None
) -> Listing:
    fields = {"description": description, "target_branch": base}
    return _put(where, number, {name: value for name, value in fields.items() if value is not None})


def reopen(where: Repository, number: int) -> Listing | None:
    try:
        merge = _put(where, number, {"state_event": "reopen"})
    except Invalid:
        return None
    return merge if merge.state == "open" else None


def _heeded(where: Repository, merge: Json) -> set[int]:
    """The reviewers who have write access and request changes now."""
    reviewers = _all(where, f"{_merge_request(where, merge['iid'])}/reviewers") if merge["reviewers"] else ()
    ids = [reviewer["user"]["id"] for reviewer in reviewers if reviewer["state"] == "requested_changes"]
    members = (
        _all(where, f"{_project(where)}/members/all", {"user_ids": ",".join(map(str, ids))}) if ids else ()
    )
    return {member["id"] for member in members if member["id"] in ids and member["access_level"] >= DEVELOPER}


def _requests(where: Repository, merge: Json) -> Iterator[ChangeRequest]:
    """A request for changes has no text of its own: that is in the reviewer's unresolved notes."""
    reviewers, author = _heeded(where, merge), merge["author"]["id"]
    is_users_own = author == _get(where, "user")["id"]
    for discussion in _all(where, f"{_merge_request(where, merge['iid'])}/discussions"):
        first = discussion["notes"][0]
        for note in discussion["notes"]:
            by = note["author"]["id"]
            is_heeded = is_users_own and is_for_the_writer(note["body"]) if by == author else by in reviewers
            if is_heeded and not note["system"] and not note.get("resolved"):
                place = note.get("position") or {}
                line = place.get("new_line") or place.get("old_line")
                earlier = None if note is first else first["body"]
                text = comment_in_words(note["body"], place.get("new_path"), line, earlier)
                yield ChangeRequest(f"note {note['id']}", note["author"]["username"], text)


def look(where: Repository, number: int) -> PullRequest:
    merge = _get(where, _merge_request(where, number))
    state, base = STATES[merge["state"]], (merge["diff_refs"] or {}).get("start_sha")
    if not base:  # GitLab works that out a moment after the merge request is made.
        branch = quote(merge["target_branch"], safe="")
        base = _get(where, f"{_project(where)}/repository/branches/{branch}")["commit"]["id"]
    # A fast-forward makes no merge commit.
    merged = merge["merge_commit_sha"] or merge["squash_commit_sha"] or merge["sha"]
    requests = list(_requests(where, merge)) if state == "open" else []
    return PullRequest(
        state,
        merge["target_branch"],
        base,
        merge["sha"],
        merged if state == "merged" else None,
        requests,
        description=f"{merge['title']}\n\n{merge['description'] or ''}",
    )


def failed_checks(where: Repository, number: int, head: str) -> list[FailedCheck]:
    """The pipeline's own commit may be a trial merge, so it is the merge request's that is compared."""
    merge = _get(where, _merge_request(where, number))
    pipeline = merge.get("head_pipeline")
    if merge["sha"] != head or not pipeline or pipeline["status"] != "failed":
        return []
    project = f"projects/{pipeline['project_id']}"  # It may be the fork.
    if pipeline["sha"] != head:
        tried = _get(where, f"{project}/repository/commits/{pipeline['sha']}")
        if not pipeline["ref"].startswith("refs/merge-requests/") or head not in tried["parent_ids"]:
            return []  # It is still that of an earlier push.
    failed = [
        FailedCheck(job["name"], job["web_url"], f"{project}/jobs/{job['id']}/trace")
        for job in _all(where, f"{project}/pipelines/{pipeline['id']}/jobs", {"scope[]": "failed"})
        if not job["allow_failure"]
    ]
    return failed or [FailedCheck("pipeline", pipeline["web_url"], None)]


def log(where: Repository, path: str) -> bytes:
    return re.sub(rb"section_(start|end):\d+:[^\r\n]*\r", b"", CLIENT.raw(where.host, "GET", path))


def issue(where: Repository, number: int) -> Issue:
    found = _get(where, f"{_project(where)}/issues/{number}")
    return Issue(found["web_url"], found["author"]["username"], found["title"], found["description"] or "")


def reviews_wanted(where: Repository) -> list[ReviewWanted]:
    """A reviewer stays listed after their review."""
    user = _get(where, "user")["id"]

    def waits(merge: Json) -> bool:
        reviewers = _all(where, f"{_merge_request(where, merge['iid'])}/reviewers")
        return any(one["user"]["id"] == user and one["state"] in NOT_YET_REVIEWED for one in reviewers)

    listed = _all(where, f"{_project(where)}/merge_requests", {"state": "opened", "reviewer_id": user})
    return [
        ReviewWanted(merge["iid"], merge["web_url"], merge["title"], merge["sha"])
        for merge in listed
        if not merge["draft"] and waits(merge)
    ]
