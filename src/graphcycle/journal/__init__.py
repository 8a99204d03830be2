"""The sealed, append-only journal.

`store` is what callers see. Sealing and folding are the same for every store, and reach the rows
through `tables`. Each kind of store is a folder, named in `registry`.
"""
