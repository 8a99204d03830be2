"""Keeping the user's secrets out of trees, prompts and the journal.

`values` says which words of a text are secrets, `secret_files` which files are secrets as a whole, and
`sources` collects the user's. `masking` takes them out of whatever is about to leave.
`ignored` says which of the user's other private files an agent may open.
"""
