from graphcycle.app.team import mail, roster
from graphcycle.rules.identity import Caller

ADA, BOB, CY = Caller("claude", "a"), Caller("codex", "b"), Caller("codex", "c")
NAMES = {ADA: "ada", BOB: "bob", CY: "cy"}


def join_all(project):
    for caller, name in NAMES.items():
        roster.join(project, caller, name)


def texts(project, caller):
    """The whole inbox, page by page."""
    found, after = [], None
    while True:
        messages, after = mail.inbox(project.journal, caller, after)
        found += [message["text"] for message in messages]
        if after is None:
            return found
