// Vitest shows itself to its built-in reporters, and this adds one more beside them.
// A reporter on the command line would replace those of the project's settings.
"use strict";
const Module = require("module");
const path = require("path");
const { pathToFileURL } = require("url");
const { HOOKS, Report, Request, wanted } = require("./report.cjs");

function hook(script) {
  if (new Request().selects) switchOffCoverage();
  const { runMain } = Module;
  Module.runMain = async (...main) => {
    await watchReporters(script).catch(() => {}); // An unknown version just gives no results.
    runMain(...main);
  };
}

/** A part of the suite would miss any threshold. */
function switchOffCoverage() {
  const words = process.argv.filter((word) => !/^--(no-)?coverage(\.enabled)?(=|$)/.test(word));
  words.splice(words.includes("--") ? words.indexOf("--") : words.length, 0, "--coverage.enabled=false");
  process.argv = words;
}

async function watchReporters(script) {
  const load = (name) => import(pathToFileURL(path.join(path.dirname(script), "dist", name)));
  const builtIn = (await load("node.js")).ReportersMap ?? (await load("reporters.js")).ReportersMap;
  for (const { prototype } of Object.values(builtIn)) {
    const { onInit } = prototype;
    prototype.onInit = function (vitest) {
      if (wanted()) addReporter(vitest, new Report());
      return onInit?.apply(this, arguments);
    };
  }
}

function addReporter(vitest, report) {
  const pattern = configure(vitest, report.request);
  let reported = false;
  function end(_, errors) {
    if (!reported) reportRun(report, vitest.state.getFiles(), errors, pattern);
    reported = true;
  }
  vitest.reporters.push({ onTestRunEnd: end, onFinished: end }); // The latter before Vitest 3.

  // Before Vitest 3, no reporter hears of this end.
  const { printNoTestFound } = vitest.logger;
  vitest.logger.printNoTestFound = function () {
    end();
    return printNoTestFound.apply(this, arguments);
  };
}

/** Returns the pattern of names that it narrowed the run to, if any. */
function configure(vitest, request) {
  const configs = [vitest.config, ...vitest.projects.map((project) => project.config)];
  for (const config of configs) config.bail = request.stop ? 1 : 0;
  if (!request.selects) return null;

  // Files named on the command line would widen the run beyond the command's own filters.
  const { sequence } = vitest.config;
  sequence.sequencer = class extends sequence.sequencer {
    sort(files) {
      return super.sort(files.filter((file) => request.includes(file.moduleId ?? file[1])));
    }
  };
  const pattern = configs.some((config) => config.testNamePattern) ? null : request.namePattern();
  if (pattern) for (const config of configs) config.testNamePattern = pattern;
  return pattern;
}

function reportRun(report, files, errors, pattern) {
  let complete = true;

  function walk(file, task, titles, setUpError) {
    const error = task.result?.errors?.[0]?.message;
    if (task.tasks) {
      for (const inner of task.tasks) walk(file, inner, [...titles, inner.name], error ?? setUpError);
      if (error !== undefined) report.test(file, [...titles, HOOKS], "failed", error);
      return;
    }
    const state = task.result?.state ?? task.mode;
    if (state === "pass") report.test(file, titles, task.fails ? "skipped" : "passed");
    else if (state === "fail") report.test(file, titles, "failed", error);
    else if (state !== "skip" && state !== "todo" && setUpError === undefined) complete = false;
    else if (!pattern || pattern.test(titles.join(" "))) report.test(file, titles, "skipped");
  }

  const byProject = (one, other) => String(one.projectName).localeCompare(String(other.projectName));
  for (const file of files.filter(({ filepath }) => report.request.includes(filepath)).sort(byProject)) {
    if (file.tasks.length) walk(file.filepath, file, []);
    else if (file.result?.state === "fail") report.broken(file.filepath);
  }
  if (complete || (report.request.stop && report.hasFailures)) report.finish({ otherFailure: errors?.length > 0 });
}

module.exports = { hook };
