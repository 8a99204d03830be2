"""Identity that a launcher has pinned. Every hook loads this, so it imports nothing heavy."""

import os

from graphcycle.errors import Refused


def pinned(variable: str, reported: str) -> str:
    """What the host reports, or else the pin. Either may be empty."""
    pin = os.environ.get(variable, "").strip()
    if pin and reported and pin.lower() != reported.lower():
        raise Refused(
            f"{variable} is {pin!r:.80}, but the host reports {reported!r:.80}. "
            f"Unset {variable} and restart the session."
        )
    return reported or pin
