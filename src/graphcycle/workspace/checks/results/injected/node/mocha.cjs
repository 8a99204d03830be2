// Wraps Mocha's loading and running, and listens to its runner.
"use strict";
const fs = require("fs");
const path = require("path");
const { HOOKS, Report, wanted } = require("./report.cjs");

function hook(script) {
  const library = path.join(script.replace(/\/(bin|lib\/cli)\/[^/]+$/, ""), "lib");
  const main = ["mocha.cjs", "mocha.js"].map((name) => path.join(library, name)).find(fs.existsSync);
  const prototype = main && require(main).prototype;
  if (!prototype?.loadFilesAsync) return;
  const { loadFilesAsync, run } = prototype;
  let outer = null;
  let report = null;

  // Not before now, since the first process may only start a second one with other Node options.
  function isReported(mocha) {
    if (!outer && wanted()) {
      [outer, report] = [mocha, new Report()];
      mocha.files = mocha.files.filter((file) => report.request.includes(path.resolve(file)));
    }
    return mocha === outer;
  }

  prototype.loadFilesAsync = async function (...options) {
    if (!isReported(this)) return loadFilesAsync.apply(this, options);
    const files = this.files;
    for (const file of files) {
      this.files = [file];
      try {
        await loadFilesAsync.apply(this, options);
      } catch (error) {
        console.error(error);
        report.broken(path.resolve(file));
      }
    }
    this.files = files;
  };

  prototype.run = function (...options) {
    if (!isReported(this)) return run.apply(this, options);
    const pattern = this.options.grep ? null : report.request.namePattern();
    if (pattern) this.grep(pattern);
    this.options.bail = report.request.stop;
    setBail(this.suite, report.request.stop);
    const runner = run.apply(this, options);
    listen(runner, report);
    return runner;
  };
}

function setBail(suite, bail) {
  suite.bail(bail);
  for (const inner of suite.suites) setBail(inner, bail);
}

function listen(runner, report) {
  const results = new Map(); // A test can pass and then fail, as when it calls `done` twice.
  let otherFailure = false;
  runner.on("pass", (test) => results.has(test) || results.set(test, ["passed"]));
  runner.on("pending", (test) => results.set(test, ["skipped"]));
  runner.on("fail", (test, error) => {
    results.set(test, ["failed", error?.message]);
    otherFailure ||= test.type !== "test" && test.type !== "hook"; // An error that belongs to no test.
  });
  runner.once("end", () => {
    for (const [test, result] of results) {
      const titles = test.titlePath();
      if (test.type === "hook") titles[titles.length - 1] = HOOKS;
      report.test(test.file ?? test.parent?.file, titles, ...result);
    }
    report.finish({ otherFailure });
  });
}

module.exports = { hook };
