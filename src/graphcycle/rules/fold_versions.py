"""The version of each topic's fold. Hooks load this, so it imports nothing.

Raise one whenever the same events would give another state or other labels. Stored projections are then
refolded by themselves, and processes with the older fold refuse to write.
"""

FOLD_VERSIONS = {
    "bundles": 1,
    "chat": 1,
    "draft": 1,
    "erasure": 1,
    "handoff": 2,
    "machine": 1,
    "member": 1,
    "message": 1,
    "remembered": 4,
    "run": 10,
    "session": 1,
    "shipment": 1,
    "task": 6,
}
