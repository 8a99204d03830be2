// Wraps Jest's runCLI, which leaves the project's reporters and results processor as they are.
"use strict";
const { HOOKS, Report, wanted } = require("./report.cjs");

const STATUSES = { passed: "passed", failed: "failed" };

function hook(core) {
  async function runCLI(argv, projects) {
    if (!wanted() || argv.listTests || argv.showConfig || argv.clearCache) return core.runCLI(argv, projects);
    const report = new Report();
    // Even when asked to stop early: Jest exits on a bail without handing over its results.
    const options = { ...argv, bail: 0, b: 0 };
    let pattern = null;
    if (report.request.selects) {
      Object.assign(options, { filter: require.resolve("./jest-filter.cjs"), passWithNoTests: true });
      Object.assign(options, { coverage: false, collectCoverage: false });
      pattern = argv.testNamePattern ? null : report.request.namePattern();
      if (pattern) options.testNamePattern = pattern.source;
    }
    const outcome = await core.runCLI(options, projects);
    const { results, globalConfig } = outcome;
    for (const file of results.testResults) reportFile(report, file, pattern);
    // Jest does not say whether it also missed a threshold.
    const hasThreshold = globalConfig.collectCoverage && globalConfig.coverageThreshold;
    if (!results.wasInterrupted) report.finish({ otherFailure: Boolean(results.runExecError || hasThreshold) });
    return outcome;
  }
  return new Proxy({}, { get: (_, name) => (name === "runCLI" ? runCLI : core[name]) });
}

function reportFile(report, { testFilePath, testResults, testExecError }, pattern) {
  for (const test of testResults) {
    let status = STATUSES[test.status] ?? "skipped";
    if (status === "skipped" && pattern && !pattern.test(test.fullName)) continue;
    if (status === "passed" && test.failing) status = "skipped";
    const message = test.failureMessages?.[0]?.split(/\n\s+at /)[0];
    report.test(testFilePath, [...test.ancestorTitles, test.title], status, message);
  }
  if (testExecError && testResults.length) report.test(testFilePath, [HOOKS], "failed", testExecError.message);
  else if (testExecError) report.broken(testFilePath);
}

module.exports = { hook };
