"""A run: one change, review or plan on its way to a verdict.

Theory of operation
-------------------

A run is a token on the graph in `table`. Its state (`state.Run`) is the fold of its events (`facts`). The
fold only records; it never decides, so a rule can change without changing how old events read.

After every event, `engine.next_facts` asks the rule of the run's node (`nodes`) what follows. A rule is a
pure function of the state, and gives one of three things:

- *Facts* to append now, such as a move. The engine then asks again, in the same transaction.
- *Jobs* that must be done first. A job with a seat is a call to an agent or a session (`steps`); one without
  is the engine's own, such as running the gate. Its *result* comes back as a `finished` event.
- A *question* for the human. Each option carries the facts that choosing it appends. Since the rule is asked
  afresh each time, a question whose cause has gone is withdrawn by itself.

Each arrival at a node is a *visit*. Results belong to one visit and are forgotten when it ends, so a slow job
cannot answer for a later state. What must outlast the visit, a rule turns into *evidence*, which names the
git tree that it is about, or into entries in the ledger of `findings`.

A *round* is one critique of the whole change, with the triage and the fixes that follow it. The cap on passes
counts rounds.

A run is done when `proof.gaps` is empty: all the evidence names the run's tree, and no finding is open.

Whatever people, sessions and the board ask of a run goes through `requests`.
"""
