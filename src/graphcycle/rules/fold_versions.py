"""The version of each topic's fold. Hooks load this, so it imports nothing.

Raise one whenever the same events would give another state or other labels. Stored projections are then
refolded by themselves, and processes with the older fold refuse to write.
"""

FOLD_VERSIONS = {
    "bundles": 2,
    "chat": 1,
    "draft": 1,
    "erasure": 1,
    "handoff": 3,
    "machine": 2,
    "member": 1,
    "message": 2,
    "remembered": 4,
    "run": 11,
    "session": 1,
    "shipment": 1,
    "task": 6,
}
