"""GitHub on a loopback port, for the real `gh`.

`gh` speaks plain HTTP to the host `github.localhost`, and reaches this server as its proxy.
"""

import os
import re

import pytest

from tests.support.code_host import TOKEN, CodeHost, Invalid
from tests.support.programs import require

HOST = "github.localhost"
NAME = "acme/shop"
URL = f"http://{HOST}/{NAME}.git"


class GitHub(CodeHost):
    fork = NAME
    """The repository that branches are pushed to."""
    statuses = (403, {"message": "Resource not accessible by personal access token"})
    """The answer about any commit's statuses."""

    def review(self, number, author, body, state="CHANGES_REQUESTED", comments=()):
        reviews = self.pull(number)["reviews"]
        nodes = [
            {"path": path, "originalLine": line, "body": text, "replyTo": None}
            for path, line, text in comments
        ]
        reviews.append(
            {
                "id": f"PRR_{number}_{len(reviews)}",
                "state": state,
                "body": body,
                "author": {"login": author},
                "authorCanPushToRepository": author in self.writers,
                "comments": {"totalCount": len(nodes), "nodes": nodes},
            }
        )

    def comment(self, number, author, body, line=None):
        """A comment on a line of app.py is a review with no text of its own."""
        if line:
            return self.review(number, author, "", "COMMENTED", [("app.py", line, body)])
        comments = self.pull(number)["comments"]
        id = f"IC_{number}_{len(comments)}"
        comments.append({"id": id, "body": body, "isMinimized": False, "author": {"login": author}})

    def _rest(self, number):
        pull = self.pull(number)
        return {
            "number": number,
            "html_url": f"http://{HOST}/{NAME}/pull/{number}",
            **{name: pull[name] for name in ("state", "title", "body")},
            "merged_at": pull["merge"] and "2026-01-01T00:00:00Z",
            "head": {"ref": pull["head"], "sha": pull["head_sha"]},
            "base": {"ref": pull["base"], "sha": pull["base_sha"]},
        }

    def _search(self, words):
        assert {f"repo:{NAME}", "is:open", "review-requested:@me"} <= set(words.split())
        found = [self._rest(number) for number in self.numbers() if "user" in self.pull(number)["asked"]]
        return [
            {
                "number": one["number"],
                "url": one["html_url"],
                "title": one["title"],
                "headRefOid": one["head"]["sha"],
            }
            for one in found
            if one["state"] == "open"
        ]

    def _graphql(self, query, variables=None):
        if "search(" in query:
            return {"data": {"search": {"nodes": self._search(variables["search"])}}}
        if "pullRequest(" not in query:
            return {"data": {"viewer": {"login": "user"}}}
        if (number := variables["number"]) > len(self.pulls):
            message = f"Could not resolve to a PullRequest with the number of {number}."
            errors = [{"type": "NOT_FOUND", "message": message}]
            return {"data": {"repository": {"pullRequest": None}}, "errors": errors}
        pull = self.pull(number)
        reviews = [each for each in pull["reviews"] if each["state"] in query]
        node = {
            "state": "MERGED" if pull["merge"] else pull["state"].upper(),
            "baseRefName": pull["base"],
            "baseRefOid": pull["base_sha"],
            "title": pull["title"],
            "body": pull["body"],
            "headRefOid": pull["head_sha"],
            "mergeCommit": pull["merge"] and {"oid": pull["merge"]},
            "reviews": {"nodes": reviews},
            "author": {"login": pull["author"]},
            "viewerDidAuthor": pull["author"] == "user",
            "comments": {"nodes": pull["comments"]},
        }
        return {"data": {"repository": {"pullRequest": node}}}

    def _update(self, number, fields):
        pull = self.pull(number)
        if pull["state"] == "closed" and "base" in fields:
            raise Invalid("Cannot change the base branch of a closed pull request.")
        if pull["state"] == "closed" and fields.get("state") == "open" and not self.can_reopen(pull):
            raise Invalid("state cannot be changed. The branch was force-pushed or deleted.")
        pull |= fields
        return self._rest(number)

    def _check_run(self, id, name, outcome):
        return {
            "id": id,
            "name": name,
            "status": "in_progress" if outcome == "running" else "completed",
            "conclusion": {"running": None, "passed": "success"}.get(outcome, "failure"),
            "html_url": f"http://{HOST}/{NAME}/actions/runs/1/job/{id}",
            "output": {"title": None, "summary": None, "text": None},
            "app": {"slug": "github-actions"},
        }

    def _log(self, id):
        lines = [*self.jobs()[id - 1][2].splitlines(), "##[error]Exit code 1.", "Post job cleanup."]
        return "".join(f"2026-01-01T00:00:00.0000000Z {line}\n" for line in lines).encode()

    def _issue(self, number):
        if number not in self.issues:
            return {**self._rest(number), "pull_request": {}}
        author, title, body = self.issues[number]
        url = f"http://{HOST}/{NAME}/issues/{number}"
        return {"html_url": url, "user": {"login": author}, "title": title, "body": body}

    def _in_repository(self, method, path, query, body):
        owner = self.fork.partition("/")[0]
        match method, *path.split("/"):
            case "GET", "pulls":
                pulls = map(self._rest, self.numbers())
                states = ("open", "closed") if query.get("state") == "all" else ("open",)
                return 200, [
                    pull
                    for pull in pulls
                    if f"{owner}:{pull['head']['ref']}" == query["head"] and pull["state"] in states
                ]
            case "POST", "pulls":
                number = self.open(**{**body, "head": body["head"].removeprefix(f"{owner}:")})
                self.after_create()
                return 201, self._rest(number)
            case "PATCH", "pulls", number:
                return 200, self._update(int(number), body)
            case "GET", "commits", sha, "check-runs":
                return 200, {"check_runs": [self._check_run(*job) for job in self.jobs(sha)]}
            case "GET", "commits", _, "status":
                return self.statuses
            case "GET", "actions", "jobs", id, "logs":
                return 302, f"http://logs.{HOST}/logs/{id}".encode()
            case "GET", "issues", number if int(number) in (*self.issues, *self.numbers()):
                return 200, self._issue(int(number))
        return 404, {"message": "Not Found"}

    def answer(self, route, query, body, headers):
        if route.startswith("GET /logs/"):
            return 200, self._log(int(route.rpartition("/")[2]))
        if headers["authorization"] != f"token {TOKEN}":
            return 401, {"message": "Bad credentials"}
        if route in ("GET /", f"GET /repos/{NAME}", f"GET /repos/{self.fork}"):
            return 200, {"full_name": route.removeprefix("GET /repos/"), "default_branch": "main"}
        if route == "POST /graphql":
            return 200, self._graphql(body["query"], body.get("variables"))
        if not (found := re.fullmatch(rf"(\w+) /repos/{NAME}/(.+)", route)):
            return 404, {"message": "Not Found"}
        try:
            return self._in_repository(found[1], found[2], query, body)
        except Invalid as error:
            errors = [{"resource": "PullRequest", "code": "custom", "message": str(error)}]
            return 422, {"message": "Validation Failed", "errors": errors}


@pytest.fixture
def github(home, project):
    """Gives the project a remote, and puts `gh` on the PATH with a dummy login."""
    (home / "gh-bin").mkdir()
    (home / "gh-bin/gh").symlink_to(require("gh"))
    hub = GitHub(home, project, URL)
    proxy = f"http://{hub.address}"
    os.environ.update(GH_HOST=HOST, GH_TOKEN=TOKEN, HTTP_PROXY=proxy, HTTPS_PROXY=proxy)
    os.environ["PATH"] += f":{home / 'gh-bin'}"
    yield hub
    hub.stop()
