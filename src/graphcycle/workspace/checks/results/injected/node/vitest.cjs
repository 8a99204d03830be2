// Adds a reporter to Vitest's command line.
"use strict";
const { createRequire } = require("module");
const path = require("path");
const { pathToFileURL } = require("url");
const { HOOKS, Report } = require("./report.cjs");

const RUNS_NO_TESTS = ["list", "bench", "init", "complete", "--help", "-h", "--version", "-v"];

function hook(script) {
  let words = process.argv.slice(2);
  if (words.some((word, index) => RUNS_NO_TESTS.includes(word) && (index === 0 || word[0] === "-"))) return;
  const report = new Report();
  const added = [`--reporter=${path.join(__dirname, "vitest-reporter.mjs")}`];
  if (report.request.selects) {
    // A part of the suite would miss any threshold.
    words = words.filter((word) => !/^--(no-)?coverage(\.enabled)?(=|$)/.test(word));
    added.push("--coverage.enabled=false");
  }
  const replacesReporters = !words.some((word) => /^--reporter(=|$)/.test(word));
  const end = words.includes("--") ? words.indexOf("--") : words.length;
  process.argv.splice(2, Infinity, ...words.slice(0, end), ...added, ...words.slice(end));
  // Vitest loads the reporter through Vite, where it could share no module with this one.
  globalThis[Symbol.for("graphcycle.reporter")] = () => reporter(report, script, replacesReporters);
}

/** A reporter on the command line replaces those of the settings, so this one passes each event on to them. */
function reporter(report, script, replacesReporters) {
  let [vitest, pattern, others, reported] = [null, null, [], false];
  function end(errors) {
    if (!reported) reportRun(report, vitest.state.getFiles(), errors, pattern);
    reported = true;
  }
  async function onInit(given) {
    vitest = given;
    pattern = configure(vitest, report.request);
    if (replacesReporters) others = await configuredReporters(vitest, script);
    await Promise.all(others.map((other) => other.onInit?.(vitest)));
  }
  function hear(event, ...details) {
    if (event === "onTestRunEnd" || event === "onFinished") end(details[1]); // The latter before Vitest 3.
    return Promise.all(others.map((other) => other[event]?.(...details)));
  }
  const listener = (name) => (/^on[A-Z]/.test(String(name)) ? hear.bind(null, name) : undefined);
  return new Proxy({ onInit }, { get: (own, name) => own[name] ?? listener(name) });
}

async function configuredReporters(vitest, script) {
  const load = (name) => import(pathToFileURL(createRequire(script).resolve(name)));
  const builtIn = (await load("vitest/node")).ReportersMap ?? (await load("vitest/reporters")).ReportersMap;
  const configured = [(vitest.vite ?? vitest.server).config.test?.reporters ?? []].flat();
  const reporters = [];
  for (const entry of configured.length ? configured : ["default"]) {
    const [name, options = {}] = [entry].flat();
    if (typeof name !== "string") {
      reporters.push(name);
      continue;
    }
    const id = name === "html" ? "@vitest/ui/reporter" : name;
    const Reporter = builtIn[name] ?? (await (vitest.import?.(id) ?? vitest.runner.executeId(id))).default;
    reporters.push(new Reporter(options));
  }
  return reporters;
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
