// A reporter for `node --test` that writes the events which graphcycle_node.py reads.
import { fileURLToPath } from "node:url";

export default async function* (events) {
  for await (const { type, data } of events) {
    if (!["test:start", "test:pass", "test:fail"].includes(type)) continue;
    const error = data.details?.error;
    const event = {
      type,
      name: data.name,
      nesting: data.nesting,
      file: data.file?.startsWith("file:") ? fileURLToPath(data.file) : (data.file ?? null),
      isSuite: data.details?.type === "suite",
      isSkipped: Boolean(data.skip || data.todo) || data.skip === "" || data.todo === "",
      failure: error?.failureType ?? null,
      message: String(error?.cause?.message ?? error?.message ?? "").slice(0, 1000),
    };
    yield `${JSON.stringify(event)}\n`;
  }
}
