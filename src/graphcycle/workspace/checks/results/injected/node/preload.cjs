// Loaded into every Node process of the command, on the project's own Node, 18 or later.
"use strict";
const fs = require("fs");
const Module = require("module");

const BY_SCRIPT = [
  [/\/vitest\/vitest\.mjs$/, "./vitest.cjs"],
  [/\/mocha\/(bin\/_?mocha(\.js)?|lib\/cli\/cli\.js)$/, "./mocha.cjs"],
];

function script() {
  try {
    return fs.realpathSync(process.argv[1]);
  } catch {
    return "";
  }
}

if (process.env.GRAPHCYCLE_NODE_TEST && process.env.NODE_TEST_CONTEXT) {
  require("./node-test-file.cjs").hook(script());
} else if (require("./report.cjs").wanted() && require("worker_threads").isMainThread) {
  const path = script();
  const [, runner] = BY_SCRIPT.find(([pattern]) => pattern.test(path)) ?? [];
  if (runner) require(runner).hook(path);

  // Jest has many front ends, such as react-scripts, and all of them load this package.
  const load = Module.prototype.require;
  Module.prototype.require = function (name) {
    const loaded = load.apply(this, arguments);
    return name === "@jest/core" ? require("./jest.cjs").hook(loaded) : loaded;
  };
}
