from graphcycle.rules.events import Event


def fold(topic, *facts, key="K1"):
    """The state after these facts. The first is event 1 at time 1, and so on."""
    state = None
    for seq, (kind, data) in enumerate(facts, 1):
        state = topic.apply(state, Event(seq, seq, topic.name, key, kind, data))
    return state
