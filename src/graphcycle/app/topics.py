"""Every topic in the journal, for the commands that go through all of it."""

from typing import Any

from graphcycle.rules.board.chat import CHAT
from graphcycle.rules.board.task import TASK
from graphcycle.rules.events import Topic
from graphcycle.rules.run.project_choices import REMEMBERED
from graphcycle.rules.run.state import RUN
from graphcycle.rules.team.handoffs import HANDOFF
from graphcycle.rules.team.mail import MESSAGE
from graphcycle.rules.team.members import MEMBER
from graphcycle.rules.team.wake_limits import SESSION_LOG

TOPICS: list[Topic[Any, Any]] = [RUN, REMEMBERED, CHAT, MEMBER, MESSAGE, HANDOFF, SESSION_LOG, TASK]
