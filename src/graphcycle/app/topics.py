"""Every topic in the journal, by name. Importing this loads every rule."""

from graphcycle.journal.refold import AnyTopic
from graphcycle.rules.board.chat import CHAT
from graphcycle.rules.board.fold import TASK
from graphcycle.rules.erasures import ERASURE
from graphcycle.rules.run.fold import RUN
from graphcycle.rules.run.project_choices import CHOICES
from graphcycle.rules.sharing.bundles import BUNDLES
from graphcycle.rules.sharing.machines import MACHINE
from graphcycle.rules.shipping.drafts import DRAFT
from graphcycle.rules.shipping.shipments import SHIPMENT
from graphcycle.rules.team.handoffs import HANDOFF
from graphcycle.rules.team.mail import MESSAGE
from graphcycle.rules.team.members import MEMBER
from graphcycle.rules.team.wake_limits import SESSION_LOG

_ALL: list[AnyTopic] = [
    RUN,
    CHOICES,
    CHAT,
    MEMBER,
    MESSAGE,
    HANDOFF,
    SESSION_LOG,
    TASK,
    SHIPMENT,
    DRAFT,
    ERASURE,
    MACHINE,
    BUNDLES,
]
TOPICS = {topic.name: topic for topic in _ALL}
