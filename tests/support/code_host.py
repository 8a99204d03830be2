"""What the mocks of GitHub and GitLab share: a bare repository that stands for the remote, and a server."""

import contextlib
import json
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from tests.support.repos import commit, git

TOKEN = "dummy-token"


class Invalid(Exception):
    pass


class CodeHost:
    """A subclass has `answer(route, query, body, headers)`, which gives a status and JSON or bytes."""

    def __init__(self, home, project, url):
        self.bare, self.clone = home / "remote.git", home / "teammate"
        self.pulls, self.requests = [], []
        self.writers = {"maintainer", "user"}
        self.issues = {}
        """By number: the author, title and text."""
        self.checks = {}
        """By commit, then by name: `running`, `passed`, or the log of a failure."""
        self.failing = None
        """A method and path, such as `POST /repos`, whose requests get a 502."""
        self.after_create = lambda: None
        self.lock = threading.Lock()
        git(home, "clone", "-q", "--bare", project, self.bare)
        git(project, "remote", "add", "origin", url)
        git(project, "config", f"url.{self.bare}.insteadOf", url)
        git(project, "fetch", "-q", "origin")
        self.server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self.server.host = self
        self.address = f"127.0.0.1:{self.server.server_port}"
        threading.Thread(target=self.server.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        self.server.shutdown()
        self.server.server_close()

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

    def close(self, number):
        self.pull(number)["state"] = "closed"

    def merge(self, number, squash=False, delete=True):
        """As a host does when it deletes merged branches: those stacked on this one move to its base."""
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

    def open(self, head, base="main", title="A change", body="", author="user"):
        if not self.tip(head) or not self.tip(base):
            raise Invalid("The head or base is not a branch.")
        if any(each["head"] == head and each["state"] == "open" for each in self.pulls):
            raise Invalid(f"A pull request already exists for acme:{head}.")
        if not git(self.bare, "rev-list", f"{base}..{head}"):
            raise Invalid(f"No commits between {base} and {head}")
        if len(body) > 65_536 or len(title) > 256:
            raise Invalid("The title or body is too long.")
        fields = {"head": head, "base": base, "title": title, "body": body, "author": author}
        self.pulls.append(
            {**fields, "state": "open", "merge": None, "reviews": [], "comments": [], "asked": []}
        )
        return self.pull(len(self.pulls)) and len(self.pulls)

    def can_reopen(self, pull):
        kept = ["git", "merge-base", "--is-ancestor", pull["head_sha"], self.tip(pull["head"])]
        return not pull["merge"] and not subprocess.run(kept, cwd=self.bare, capture_output=True).returncode

    def numbers(self):
        return range(len(self.pulls), 0, -1)

    def jobs(self, sha=None):
        """Each check's id, name and outcome."""
        every = [(commit, *check) for commit, checks in self.checks.items() for check in checks.items()]
        return [(id, *job[1:]) for id, job in enumerate(every, 1) if sha in (None, job[0])]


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
        host, url, raw = self.server.host, urlsplit(self.path), self.body()
        route = f"{self.command} {url.path}"
        with host.lock:
            host.requests.append(route)
            if host.failing and route.startswith(host.failing):
                status, reply = 502, {"message": "Server Error"}
            else:
                status, reply = host.answer(
                    route, dict(parse_qsl(url.query)), json.loads(raw or "{}"), self.headers
                )
        is_text = isinstance(reply, bytes)
        sent = reply if is_text else json.dumps(reply).encode()
        self.send_response(status)
        if status == 302:
            self.send_header("location", sent.decode())
        self.send_header("content-type", "text/plain" if is_text else "application/json; charset=utf-8")
        self.send_header("content-length", str(len(sent)))
        self.send_header("x-oauth-scopes", "repo, read:org")
        self.end_headers()
        self.wfile.write(sent)

    do_GET = do_POST = do_PATCH = do_PUT = serve

    def log_message(self, *_):
        pass
