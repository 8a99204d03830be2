// Vitest calls this with `new`. vitest.cjs makes the reporter.
export default function Reporter() {
  return globalThis[Symbol.for("graphcycle.reporter")]();
}
