// One invocation's report, in the format that reports.py reads.
"use strict";
const fs = require("fs");
const path = require("path");

// Tests replace these.
const { writeSync } = fs;
const { stringify } = JSON;

const VARIABLE = "GRAPHCYCLE_RESULTS";
const FOLDER = path.dirname(__dirname);
const MESSAGE = 1000;
const SEPARATOR = " > ";

/** False inside a test, where a runner is the thing under test and must be left as it is. */
function wanted() {
  if (process.env[VARIABLE] !== FOLDER || process.env.PYTEST_CURRENT_TEST) return false;
  try {
    fs.accessSync(path.join(FOLDER, "reports"), fs.constants.W_OK);
    return true;
  } catch {
    return false;
  }
}

function real(file) {
  try {
    return fs.realpathSync(file);
  } catch {
    return file;
  }
}

const escaped = (text) => text.replace(/[.*+?^${}()|[\]\\]/g, "\\$&");

class Request {
  constructor() {
    const { root, stop, only, python } = JSON.parse(fs.readFileSync(`${FOLDER}/request.json`, "utf8"));
    Object.assign(this, { root, stop, python, selects: only !== null });
    const absolute = (file) => real(path.resolve(root, file));
    this.wholeFiles = (only?.files ?? []).map(absolute);
    this.files = new Set(this.wholeFiles);
    this.titles = [];
    for (const id of only?.ids ?? []) {
      const [file, ...title] = id.split("::");
      this.files.add(absolute(file));
      this.titles.push(title.join("::"));
    }
  }

  includes(file) {
    return !this.selects || this.files.has(real(file));
  }

  /** Matches the full names of the selected tests. Null if more than some named tests must run. */
  namePattern() {
    if (this.wholeFiles.length || !this.titles.length) return null;
    if (this.titles.some((title) => title.endsWith(HOOKS))) return null;
    const patterns = this.titles.map((title) =>
      escaped(title.replace(/ #\d+$/, ""))
        .replaceAll(SEPARATOR, "(?: | > )")
        .replaceAll("\\.", () => `(?:\\.|${escaped(this.root)})`),
    );
    return new RegExp(`(?:${patterns.join("|")})(?: #\\d+)?$`);
  }
}

/** The name under which a failure outside any test is reported. */
const HOOKS = "(hooks)";

/** From its start, runners that this process starts are not reported. It ends when the process does. */
class Report {
  constructor() {
    delete process.env[VARIABLE];
    this.request = new Request();
    this.hasFailures = false;
    this.ending = null;
    const name = `${Date.now()}000000-${process.pid}-${Math.random().toString(16).slice(2)}.jsonl`;
    this.descriptor = fs.openSync(path.join(FOLDER, "reports", name), "wx");

    // Runners set their status in exit listeners of their own, so this must come after every listener.
    const report = this;
    const emit = process.emit;
    process.emit = function (event) {
      const heard = emit.apply(this, arguments);
      if (event === "exit") report.exit();
      return heard;
    };
  }

  test(file, titles, status, message = "") {
    this.hasFailures ||= status === "failed";
    const [title, name] = [titles.join(SEPARATOR), String(titles.at(-1))];
    this.write({ event: "test", file: file ?? null, title, name, status, message: String(message).slice(0, MESSAGE) });
  }

  broken(file) {
    this.hasFailures = true;
    this.write({ event: "broken", file });
  }

  /** `otherFailure` says that more is wrong than the tests and files in this report. */
  finish({ otherFailure = false } = {}) {
    this.ending = { otherFailure };
  }

  exit() {
    if (!this.ending) return;
    const { selects, stop } = this.request;
    const status = Number(process.exitCode ?? 0);
    const onlyTestsFailed = !this.ending.otherFailure && (this.hasFailures || selects);
    const stops = stop && this.hasFailures && onlyTestsFailed;
    const withheld = status !== 0 && onlyTestsFailed && !stops;
    this.write({ event: "end", selected: selects, status: stops ? null : status, withheld });
    this.ending = null;
    if (withheld) process.exitCode = 0;
  }

  write(fields) {
    const wellFormed = (_, value) => (typeof value === "string" ? Buffer.from(value).toString() : value);
    writeSync(this.descriptor, `${stringify(fields, wellFormed)}\n`);
  }
}

module.exports = { HOOKS, Report, Request, wanted };
