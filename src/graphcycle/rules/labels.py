"""Hooks load this and each topic's `labels` module, so none of them imports anything heavy, even `typing`."""


class Label(str):
    """An index under which streams are found. Only a topic's `labels` module makes one."""

    __slots__ = ()


class LocalLabel(Label):
    """One that holds a path or a branch, and so means something else on each machine of a shared journal.

    A fold gives it `on` the stream's machine. A look-up is taken to mean the reader's own.
    """

    __slots__ = ()

    def on(self, machine: str) -> Label:
        return Label(f"{machine}\0{self}" if machine else self)
