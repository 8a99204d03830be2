// Loaded into every Node process of the command, on the project's own Node, 18 or later.
"use strict";
const fs = require("fs");
const Module = require("module");
const { Request, wanted } = require("./report.cjs");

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

/** It is too late to add a reporter to this process, so a wrapper starts another in its place. */
function restartWithReporter() {
  const wrapper = `${__dirname}/../python-path/graphcycle_node.py`;
  const argv = ["-E", "-S", "-B", wrapper, process.execPath, ...process.execArgv, ...process.argv.slice(1)];
  const { status, error } = require("child_process").spawnSync(new Request().python, argv, { stdio: "inherit" });
  if (!error) process.exit(status ?? 1);
}

if (process.env.GRAPHCYCLE_NODE_TEST && process.env.NODE_TEST_CONTEXT) {
  require("./node-test-file.cjs").hook(script());
} else if (wanted() && require("worker_threads").isMainThread) {
  if (process.execArgv.includes("--test")) restartWithReporter();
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
