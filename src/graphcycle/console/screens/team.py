"""The team: members, mail and handoffs."""

from graphcycle.app.project import Project
from graphcycle.app.team import handoffs, mail, roster
from graphcycle.console.pages import PAGE, Fields, action, limit_of, screen
from graphcycle.rules.events import Json
from graphcycle.rules.identity import HUMAN
from graphcycle.rules.team.handoffs import HANDOFF
from graphcycle.rules.team.mail import MESSAGE
from graphcycle.rules.team.members import MEMBER


def everyone(project: Project, fields: Fields) -> Json:
    journal, limit = project.journal, limit_of(fields)
    messages = journal.find(MESSAGE, limit=limit, newest_first=True)
    return {
        "members": roster.in_full(journal, limit),
        "messages": messages,
        "replies": mail.replies(journal, HUMAN, messages),
        "handoffs": handoffs.latest(journal, limit),
        "totals": {topic.name: journal.count(topic) for topic in (MEMBER, MESSAGE, HANDOFF)},
        "next_limit": limit + PAGE,
    }


def send(project: Project, fields: Fields) -> str:
    message = mail.send(project, HUMAN, fields["text"], fields["to"] or None, fields["reply_to"] or None)
    return f"Sent to {message['to_name']}" + (f". {mail.ENDED}" if message["to_ended"] else "")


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
