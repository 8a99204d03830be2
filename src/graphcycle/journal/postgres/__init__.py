"""A journal that several machines share through PostgreSQL.

The server holds the one chain of events, as rows that it cannot read. Each machine keeps a copy in a SQLite
journal of its own, folds the projections there, and so answers every query itself.

- A read first asks the server for the events after the copy's last, in one round trip.
- A write takes the project's lock and asks the same in one round trip, works on the copy, and sends its
  events with the commit in a second. A `change` leaves out the first, on a guess that the server checks.
- Each of those questions names the copy's last link, so a server that was rolled back or forked is noticed.
- A watcher listens for commits, and brings the copy up to date. Hooks read only the copy.
"""
