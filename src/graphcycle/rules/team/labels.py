"""The indexes of members, messages and handoffs. A `party` is a session's id, or the human's name."""

from graphcycle.rules.labels import Label

PRESENT = Label("present")
ENDED = Label("ended")
IN_ROOM = Label("room")
ON_OFFER = Label("offered")


def name_like(outline: str) -> Label:
    return Label(f"name:{outline}")


def joined_as(session: str) -> Label:
    return Label(f"session:{session}")


def on_host(host: str) -> Label:
    return Label(f"host:{host}")


def sent_by(party: str) -> Label:
    return Label(f"from:{party}")


def unread_by(party: str) -> Label:
    return Label(f"unread:{party}")


def retry_key(party: str, key: str) -> Label:
    """The message or offer that its sender gave this key."""
    return Label(f"key:{party}\0{key}")


def involving(party: str) -> Label:
    return Label(f"party:{party}")


def on_offer_to(address: str) -> Label:
    return Label(f"offer:{address}")


def on_offer_from(party: str) -> Label:
    return Label(f"open:{party}")
