// Runs in the process that `node --test` starts for each file, and leaves notes for graphcycle_node.py.
"use strict";
const { appendFileSync } = require("fs");
const { Request } = require("./report.cjs");

const { stringify } = JSON; // Tests replace it.

function hook(file) {
  const { notes, narrows, forcesExit } = JSON.parse(process.env.GRAPHCYCLE_NODE_TEST);
  delete process.env.GRAPHCYCLE_NODE_TEST;
  const note = (type) => appendFileSync(notes, `${stringify({ type, file })}\n`);
  if (narrows && !new Request().includes(file)) process.exit(0);
  note("started");
  // Node takes a file that exits with 0 half way for one that passed.
  process.once(forcesExit ? "exit" : "beforeExit", () => note("ended"));
}

module.exports = { hook };
