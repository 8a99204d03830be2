// Jest's --filter. Unlike a list of paths, it can only narrow what the command would run.
"use strict";
const { Request } = require("./report.cjs");

module.exports = async (paths) => {
  const request = new Request();
  const kept = paths.filter((path) => request.includes(path));
  // Jest 30 reads paths, and earlier versions read objects.
  return { filtered: kept.flatMap((path) => [path, { test: path }]) };
};
