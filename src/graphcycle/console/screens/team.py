"""The team: members, mail and handoffs."""

from graphcycle.app.project import Project
from graphcycle.app.team import handoffs, mail, roster
from graphcycle.console.pages import Fields, action, number, screen
from graphcycle.rules.events import Json
from graphcycle.rules.identity import HUMAN
from graphcycle.rules.team.mail import MESSAGE

PAGE = 50


def everyone(project: Project, fields: Fields) -> Json:
    journal, limit = project.journal, min(number(fields, "limit") or PAGE, 100 * PAGE)
    return {
        "members": roster.in_full(journal),
        "messages": journal.find(MESSAGE, limit=limit, newest_first=True),
        "more": limit + PAGE if journal.count(MESSAGE) > limit else None,
        "handoffs": handoffs.latest(journal),
    }


def send(project: Project, fields: Fields) -> str:
    message = mail.send(project, HUMAN, fields["text"], fields["to"] or None, fields["reply_to"] or None)
    return f"Sent to {message['to_name']}"


def acknowledge(project: Project, fields: Fields) -> str:
    return f"{mail.acknowledge(project, HUMAN, [fields['message']])[0]} acknowledged"


def withdraw(project: Project, fields: Fields) -> str:
    return f"{handoffs.withdraw(project, HUMAN, fields['handoff'])['id']} withdrawn"


ROUTES = [
    screen("/team", "team.html", everyone),
    action("/messages", send),
    action("/messages/{message}/acknowledge", acknowledge),
    action("/handoffs/{handoff}/withdraw", withdraw),
]
