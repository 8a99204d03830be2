"""A small topic, and ways to write and damage a journal. As a program: `notes.py WRITER COUNT`."""

import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

from graphcycle.app import project
from graphcycle.app.project import open_project
from graphcycle.rules.events import Topic


def _apply(state, event):
    state = state or {"key": event.key, "seq": event.seq, "texts": [], "tags": []}
    state["texts"].append(event.data["text"])
    state["tags"] = event.data.get("tags", state["tags"])
    return state


NOTE = Topic("note", _apply, lambda state: state["tags"])
TOPICS = {"note": NOTE}


def note(journal, key, text="text", **data):
    with journal.write() as transaction:
        return transaction.append(NOTE, key, ("noted", {"text": text, **data}))


def fill(repo, count=10):
    """A closed journal with one event a transaction, spread over N1, N2 and N3."""
    journal = open_project(repo).journal
    for number in range(count):
        note(journal, f"N{number % 3 + 1}", f"text {number}", tags=["all", f"tag {number % 2}"])
    journal.close()
    return journal


def shared(repo, url):
    """The key is written beside the repository."""
    from graphcycle.journal.postgres import membership

    membership.share(open_project(repo).folder, url, repo.parent / "team.key", "ann", TOPICS)
    return open_project(repo).journal


def sql(journal, script):
    journal.close()
    with closing(sqlite3.connect(journal.path)) as connection:
        connection.executescript(script)


def query(journal, statement):
    with closing(sqlite3.connect(journal.path)) as connection:
        return connection.execute(statement).fetchall()


def flip(path, offset):
    content = bytearray(path.read_bytes())
    content[offset] ^= 1
    path.write_bytes(content)


def flip_payload(journal, seq):
    [(payload,)] = query(journal, f"SELECT payload FROM events WHERE seq = {seq}")
    journal.close()
    flip(journal.path, journal.path.read_bytes().index(payload) + 20)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.stat().st_size}


def writer(repo, name, count, *, prefix=(), **options):
    argv = [*prefix, sys.executable, __file__, name, str(count)]
    return subprocess.Popen(
        argv, cwd=repo, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options
    )


if __name__ == "__main__":
    project.topics = lambda: TOPICS
    for number in range(int(sys.argv[2])):
        with open_project(Path()).journal.write() as transaction:
            key = transaction.next_key(NOTE, "N")
            transaction.append(NOTE, key, ("noted", {"text": number, "tags": [sys.argv[1]]}))
        print(key, flush=True)
