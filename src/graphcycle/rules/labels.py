"""Hooks load this and each topic's `labels` module, so none of them imports anything heavy, even `typing`."""


class Label(str):
    """An index under which streams are found. Only a topic's `labels` module makes one."""

    __slots__ = ()
