"""GitHub on a loopback port, for the real `gh`, backed by a bare repository that stands for the remote.

`gh` speaks plain HTTP to the host `github.localhost`, and reaches this server as its proxy.
"""

import contextlib
import json
import os
import re
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest

from tests.support.programs import require
from tests.support.repos import commit, git

HOST = "github.localhost"
NAME = "acme/shop"
URL = f"http://{HOST}/{NAME}.git"
TOKEN = "dummy-token"


class Invalid(Exception):
    pass


class GitHub:
    def __init__(self, home, project):
        self.bare, self.clone = home / "remote.git", home / "teammate"
        self.pulls, self.requests = [], []
        self.writers = {"maintainer"}
        self.failing = None
        """A method and path, such as `POST /repos`, whose requests get a 502."""
        self.after_create = lambda: None
        self.lock = threading.Lock()
        git(home, "clone", "-q", "--bare", project, self.bare)
        git(project, "remote", "add", "origin", URL)
        git(project, "config", f"url.{self.bare}.insteadOf", URL)
        git(project, "fetch", "-q", "origin")
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self.server.github = self
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()

    def tip(self, branch):
        return git(self.bare, "for-each-ref", "--format=%(objectname)", f"refs/heads/{branch}")

    def branches(self):
        return git(self.bare, "for-each-ref", "--format=%(refname:strip=2)").split()

    def pull(self, number):
        pull = self.pulls[number - 1]
        if pull["state"] == "open":
            pull["head_sha"], pull["base_sha"] = self.tip(pull["head"]), self.tip(pull["base"])
        return pull

    @property
    def writes(self):
        return [each for each in self.requests if not each.startswith(("GET", "POST /graphql"))]

    def _check_out(self, branch):
        if not self.clone.exists():
            git(self.bare, "clone", "-q", self.bare, self.clone)
        git(self.clone, "fetch", "-q")
        git(self.clone, "checkout", "-q", "--detach", f"origin/{branch}")

    def teammate_pushes(self, branch, files):
        self._check_out(branch if self.tip(branch) else "main")
        made = commit(self.clone, files, "A teammate's change")
        git(self.clone, "push", "-q", "origin", f"HEAD:refs/heads/{branch}")
        return made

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

    def close(self, number):
        self.pull(number)["state"] = "closed"

    def merge(self, number, squash=False, delete=True):
        """As GitHub does when it deletes merged branches: those stacked on this one move to its base."""
        pull = self.pull(number)
        self._check_out(pull["base"])
        git(self.clone, "merge", "-q", "--no-commit", "--squash" if squash else "--no-ff", pull["head_sha"])
        merged = commit(self.clone, {}, f"{pull['title']} (#{number})")
        git(self.clone, "push", "-q", "origin", f"HEAD:refs/heads/{pull['base']}")
        pull |= {"state": "closed", "merge": merged}
        if not delete:
            return
        git(self.bare, "update-ref", "-d", f"refs/heads/{pull['head']}")
        for other in self.pulls:
            if other["state"] == "open" and other["base"] == pull["head"]:
                other["base"] = pull["base"]

    def open(self, head, base="main", title="A change", body=""):
        if not self.tip(head) or not self.tip(base):
            raise Invalid("The head or base is not a branch.")
        if any(each["head"] == head and each["state"] == "open" for each in self.pulls):
            raise Invalid(f"A pull request already exists for acme:{head}.")
        if not git(self.bare, "rev-list", f"{base}..{head}"):
            raise Invalid(f"No commits between {base} and {head}")
        if len(body) > 65_536 or len(title) > 256:
            raise Invalid("The title or body is too long.")
        fields = {"head": head, "base": base, "title": title, "body": body}
        self.pulls.append({**fields, "state": "open", "merge": None, "reviews": []})
        return self.pull(len(self.pulls)) and len(self.pulls)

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

    def _graphql(self, query, variables=None):
        if "viewerDidAuthor" not in query:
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
            "headRefOid": pull["head_sha"],
            "mergeCommit": pull["merge"] and {"oid": pull["merge"]},
            "reviews": {"nodes": reviews},
            "author": {"login": "user"},
            "viewerDidAuthor": True,
            "comments": {"nodes": []},
        }
        return {"data": {"repository": {"pullRequest": node}}}

    def _update(self, number, fields):
        pull = self.pull(number)
        if pull["state"] == "closed" and "base" in fields:
            raise Invalid("Cannot change the base branch of a closed pull request.")
        if pull["state"] == "closed" and fields.get("state") == "open":
            kept = ["git", "merge-base", "--is-ancestor", pull["head_sha"], self.tip(pull["head"])]
            if pull["merge"] or subprocess.run(kept, cwd=self.bare, capture_output=True).returncode:
                raise Invalid("state cannot be changed. The branch was force-pushed or deleted.")
        pull |= fields
        return self._rest(number)

    def answer(self, route, query, body):
        pulls = f"/repos/{NAME}/pulls"
        if self.failing and route.startswith(self.failing):
            return 502, {"message": "Server Error"}
        if route in ("GET /", f"GET /repos/{NAME}"):
            return 200, {"full_name": NAME, "default_branch": "main"}
        if route == "POST /graphql":
            return 200, self._graphql(body["query"], body.get("variables"))
        if route == f"GET {pulls}":
            return 200, [
                self._rest(number)
                for number, each in reversed(list(enumerate(self.pulls, 1)))
                if f"acme:{each['head']}" == query["head"]
                and query.get("state", "open") in ("all", each["state"])
            ]
        if route == f"POST {pulls}":
            number = self.open(**{**body, "head": body["head"].removeprefix("acme:")})
            self.after_create()
            return 201, self._rest(number)
        if found := re.fullmatch(rf"PATCH {pulls}/(\d+)", route):
            return 200, self._update(int(found[1]), body)
        return 404, {"message": "Not Found"}


class _Handler(BaseHTTPRequestHandler):
    def handle(self):
        with contextlib.suppress(ConnectionError):
            super().handle()

    def body(self):
        if "content-length" in self.headers or "transfer-encoding" not in self.headers:
            return self.rfile.read(int(self.headers.get("content-length", 0)))
        chunks = []
        while size := int(self.rfile.readline(), 16):
            chunks.append(self.rfile.read(size + 2)[:-2])
        self.rfile.readline()
        return b"".join(chunks)

    def serve(self):
        github, url, raw = self.server.github, urlsplit(self.path), self.body()
        route = f"{self.command} {url.path}"
        with github.lock:
            github.requests.append(route)
            try:
                if self.headers["authorization"] != f"token {TOKEN}":
                    status, reply = 401, {"message": "Bad credentials"}
                else:
                    status, reply = github.answer(route, dict(parse_qsl(url.query)), json.loads(raw or "{}"))
            except Invalid as error:
                errors = [{"resource": "PullRequest", "code": "custom", "message": str(error)}]
                status, reply = 422, {"message": "Validation Failed", "errors": errors}
        sent = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("content-type", "application/json; charset=utf-8")
        self.send_header("content-length", str(len(sent)))
        self.send_header("x-oauth-scopes", "repo, read:org")
        self.end_headers()
        self.wfile.write(sent)

    do_GET = do_POST = do_PATCH = serve

    def log_message(self, *_):
        pass


@pytest.fixture
def github(home, project):
    """Gives the project a remote, and puts `gh` on the PATH with a dummy login."""
    hub = GitHub(home, project)
    (home / "gh-bin").mkdir()
    (home / "gh-bin/gh").symlink_to(require("gh"))
    proxy = f"http://127.0.0.1:{hub.server.server_port}"
    os.environ.update(GH_HOST=HOST, GH_TOKEN=TOKEN, HTTP_PROXY=proxy, HTTPS_PROXY=proxy)
    os.environ["PATH"] += f":{home / 'gh-bin'}"
    yield hub
    hub.server.shutdown()
    hub.server.server_close()
