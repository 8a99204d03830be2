"""GitLab's REST API on a loopback port, for the real `glab`, whose settings name this server."""

import os
import re

import pytest

from tests.support.code_host import TOKEN, CodeHost, Invalid
from tests.support.programs import require
from tests.support.repos import write

HOST = "code.localhost"
NAME = "acme/team/shop"
PROJECT_ID = 7
USERS = ("user", "maintainer", "passer-by")


def _user(name):
    return {"id": USERS.index(name) + 1, "username": name}


class GitLab(CodeHost):
    def comment(self, number, author, body, line=None):
        notes = self.pull(number)["comments"]
        note = {"id": 100 * number + len(notes), "body": body, "author": _user(author), "system": False}
        place = {"old_path": "app.py", "new_path": "app.py", "old_line": None, "new_line": line}
        on_line = {"type": "DiffNote", "resolvable": True, "resolved": False, "position": place}
        notes.append(note | (on_line if line else {"type": None, "resolvable": False}))
        return notes[-1]

    def review(self, number, author, body):
        self.comment(number, author, body)
        self.comment(number, author, "requested changes")["system"] = True
        self.pull(number)["reviews"].append({"user": _user(author), "state": "requested_changes"})

    def _reviewers(self, pull):
        return [*pull["reviews"], *({"user": _user(name), "state": "unreviewed"} for name in pull["asked"])]

    def _pipeline(self, number, sha):
        if not (outcomes := {outcome for _, _, outcome in self.jobs(sha)}):
            return None
        status = "running" if "running" in outcomes else "success" if outcomes == {"passed"} else "failed"
        url = f"http://{HOST}/{NAME}/-/pipelines/{number}"
        named = {"id": number, "project_id": PROJECT_ID, "ref": self.pull(number)["head"]}
        return {**named, "sha": sha, "status": status, "web_url": url}

    def _listed(self, number):
        pull = self.pull(number)
        return {
            "id": 1000 + number,
            "iid": number,
            "title": pull["title"],
            "description": pull["body"] or None,
            "state": "merged" if pull["merge"] else {"open": "opened", "closed": "closed"}[pull["state"]],
            "source_branch": pull["head"],
            "target_branch": pull["base"],
            "source_project_id": PROJECT_ID,
            "author": _user(pull["author"]),
            "reviewers": [reviewer["user"] for reviewer in self._reviewers(pull)],
            "draft": False,
            "sha": pull["head_sha"],
            "merge_commit_sha": pull["merge"],
            "squash_commit_sha": None,
            "web_url": f"http://{HOST}/{NAME}/-/merge_requests/{number}",
        }

    def _single(self, number):
        pull = self.pull(number)
        refs = {"base_sha": pull["base_sha"], "start_sha": pull["base_sha"], "head_sha": pull["head_sha"]}
        return {
            **self._listed(number),
            "diff_refs": refs,
            "head_pipeline": self._pipeline(number, pull["head_sha"]),
        }

    def _matching(self, query):
        for merge in map(self._listed, self.numbers()):
            reviewers = [None, *(str(user["id"]) for user in merge["reviewers"])]
            in_state = query.get("state", "all") in ("all", merge["state"])
            from_branch = query.get("source_branch") in (None, merge["source_branch"])
            if in_state and from_branch and query.get("reviewer_id") in reviewers:
                yield merge

    def _update(self, number, fields):
        pull = self.pull(number)
        if fields.get("state_event") == "reopen" and self.can_reopen(pull):
            pull["state"] = "open"
        pull["body"], pull["base"] = (
            fields.get("description", pull["body"]),
            fields.get("target_branch", pull["base"]),
        )
        return self._single(number)

    def _in_project(self, method, path, query, body):
        match method, *filter(None, path.split("/")):
            case ("GET",):
                return {"id": PROJECT_ID, "path_with_namespace": NAME}
            case "GET", "merge_requests":
                return list(self._matching(query))
            case "POST", "merge_requests":
                fields = ("source_branch", "target_branch", "title", "description")
                return self._single(self.open(*(body[name] for name in fields)))
            case "GET", "merge_requests", number if int(number) in self.numbers():
                is_new = sum(route.endswith(path) for route in self.requests) == 1
                return self._single(int(number)) | ({"diff_refs": None} if is_new else {})
            case "GET", "repository", "branches", branch:
                return {"name": branch, "commit": {"id": self.tip(branch)}}
            case "PUT", "merge_requests", number:
                return self._update(int(number), body)
            case "GET", "merge_requests", number, "reviewers":
                return self._reviewers(self.pull(int(number)))
            case "GET", "merge_requests", number, "discussions":
                return [
                    {"id": str(note["id"]), "notes": [note]} for note in self.pull(int(number))["comments"]
                ]
            case "GET", "members", "all":
                return [{**_user(name), "access_level": 40 if name in self.writers else 20} for name in USERS]
            case "GET", "pipelines", number, "jobs" if query["scope[]"] == "failed":
                return [
                    {
                        "id": id,
                        "name": name,
                        "allow_failure": False,
                        "web_url": f"http://{HOST}/{NAME}/-/jobs/{id}",
                    }
                    for id, name, outcome in self.jobs(self.pull(int(number))["head_sha"])
                    if outcome not in ("running", "passed")
                ]
            case "GET", "jobs", id, "trace":
                return f"\x1b[0Ksection_start:1:step_script\r\x1b[0K{self.jobs()[int(id) - 1][2]}\n".encode()
            case "GET", "issues", number if int(number) in self.issues:
                author, title, text = self.issues[int(number)]
                url = f"http://{HOST}/{NAME}/-/issues/{number}"
                return {
                    "iid": int(number),
                    "author": _user(author),
                    "title": title,
                    "description": text,
                    "web_url": url,
                }
        return None

    def answer(self, route, query, body, headers):
        if headers["private-token"] != TOKEN:
            return 401, {"message": "401 Unauthorized"}
        if body and headers["content-type"] != "application/json":
            return 415, {"error": "The provided content-type is not supported."}
        if route == "GET /api/v4/user":
            return 200, _user("user")
        found = re.fullmatch(
            rf"(\w+) /api/v4/projects/(?:{PROJECT_ID}|{NAME.replace('/', '%2F')})(.*)", route
        )
        try:
            reply = found and self._in_project(found[1], found[2], query, body)
        except Invalid as error:
            return 409, {"message": [str(error)]}
        if isinstance(reply, list):
            size, page = int(query.get("per_page", 20)), int(query.get("page", 1))
            reply = reply[size * (page - 1) : size * page]
        return (404, {"message": "404 Not found"}) if reply is None else (200, reply)

    def log_in(self, home, token=TOKEN):
        settings = (
            f"hosts:\n  {HOST}:\n    token: {token}\n    api_host: {self.address}\n    api_protocol: http\n"
        )
        write(home, {".config/glab-cli/config.yml": settings})
        (home / ".config/glab-cli/config.yml").chmod(0o600)


@pytest.fixture
def gitlab(home, project):
    """Gives the project a remote, and puts `glab` on the PATH with a dummy login."""
    (home / "glab-bin").mkdir()
    (home / "glab-bin/glab").symlink_to(require("glab"))
    lab = GitLab(home, project, f"http://{HOST}/{NAME}.git")
    lab.log_in(home)
    # Any other address that `glab` might try ends here too.
    os.environ["HTTPS_PROXY"] = f"http://{lab.address}"
    os.environ["PATH"] += f":{home / 'glab-bin'}"
    yield lab
    lab.stop()
