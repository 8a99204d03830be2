"""Whom an offer can be made to. Hooks load this, so it imports nothing."""

ANY = "*"


def of_session(host: str, session: str) -> tuple[str, str, str]:
    """Every address that reaches one session: its own, its host's, and its id under any host."""
    return f"{host}:{session}", f"{host}:{ANY}", f"{ANY}:{session}"
