// Every request has a deadline, and a write is repeated under one key until the console answers.

const RETRY_MS = [200, 500, 1500, 3000];
const UNANSWERED =
  "The console did not answer. Is graphcycle console still running? Sending this again cannot do it twice.";

export const pause = (ms) => new Promise((over) => setTimeout(over, ms));
export const patience = () => document.body.dataset.patience * 1000;
export const parse = (html) => new DOMParser().parseFromString(html, "text/html");

/** The console's whole reply. Null if none came in time, or if something on the way gave its own. */
export async function ask(url, options = {}) {
  const headers = { ...options.headers, "x-key": localStorage.getItem("key") };
  try {
    const reply = await fetch(url, { ...options, headers, signal: AbortSignal.timeout(patience()) });
    return reply.headers.has("x-console") ? { status: reply.status, text: await reply.text() } : null;
  } catch {
    return null;
  }
}

export const newKey = () => `${document.body.dataset.start}.${crypto.randomUUID()}`;

/** Unless it was `answered`, the write may or may not be done, and the next try must use the same key. */
export async function write(url, fields, key, progress) {
  const request = { method: "POST", body: new URLSearchParams(fields), headers: { "idempotency-key": key } };
  let failures = 0;
  while (true) {
    const reply = await ask(url, request);
    if (reply?.status === 202) {
      failures = 0;
      progress("Still working on it…");
    } else if (reply) {
      // A console that locks the page out is not the one that may have done the write.
      const answered = reply.status !== 403;
      return { answered, ok: reply.status === 200, conflict: reply.status === 409, message: reply.text };
    } else if (failures < RETRY_MS.length) {
      progress("No answer yet. Trying again…");
      await pause(RETRY_MS[failures++]);
    } else {
      return { answered: false, ok: false, conflict: false, message: UNANSWERED };
    }
  }
}
