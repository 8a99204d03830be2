// Every form with method="post" is sent from here. A refusal is shown beside it, and it keeps what was typed.
//
//   <input name="seen">      the version on which a change rests; the server answers 409 if it is overtaken
//   <select data-keep>       stays as chosen after the form is sent
//   <button data-with="X">   also sends each other form with data-part-of="X", as FORM_ID.NAME

import { isOvertaken, showBoth } from "./conflicts.js";
import { keep, keyFor } from "./drafts.js";
import { changedIn, fill, served } from "./fields.js";
import { fetchOnce, refresh, stillness } from "./live.js";
import { complain, noticeOf, tell, toast } from "./notices.js";
import { write } from "./requests.js";

/** It lasts until the second half of a double click has passed. */
export async function whileBusy(element, work) {
  const mark = (busy) => {
    element.ariaBusy = busy;
    for (const button of element.querySelectorAll("button:not([data-close])")) button.ariaDisabled = busy;
  };
  mark("true");
  try {
    await work();
    await stillness();
  } finally {
    mark(null);
  }
}

/** Leaves only what was entered while the write was on its way. */
function clear(form, sent) {
  const own = {};
  for (const field of changedIn(form)) {
    const before = sent.get(field.name) ?? "";
    const typedOn = !served(field) && field.value.startsWith(before);
    if ("keep" in field.dataset) own[field.name] = field.value;
    else if (field.value !== before) own[field.name] = field.value.slice(typedOn ? before.length : 0);
  }
  fill(form, own);
  keep(form, null);
  noticeOf(form)?.remove();
}

async function send(form, submitter) {
  const group = submitter?.dataset.with;
  const others = [...document.forms].filter((other) => group && other.dataset.partOf === group && other !== form);
  const sent = new Map([[form, new FormData(form, submitter)], ...others.map((other) => [other, new FormData(other)])]);
  const fields = [...sent].flatMap(([part, data]) =>
    [...data].map(([name, value]) => [part === form ? name : `${part.id}.${name}`, value]),
  );
  noticeOf(form)?.remove();
  const outcome = await write(form.getAttribute("action"), fields, keyFor(form), (news) => tell(form, news));
  if (outcome.answered) keep(form, null);
  if (outcome.ok) {
    // Such a form shows what is stored, and would show the old values for a moment.
    if (form.elements.seen) await fetchOnce();
    for (const [part, data] of sent) clear(part, data);
    if (outcome.message) toast(outcome.message);
    await stillness();
    form.closest("dialog")?.close();
    return;
  }
  // A refusal appears together with whatever has changed.
  if (outcome.answered) await fetchOnce();
  if (outcome.conflict) form.dispatchEvent(new Event("conflict", { bubbles: true }));
  const overtaken = outcome.conflict && [...sent.keys()].find(isOvertaken);
  if (overtaken) showBoth(overtaken, outcome.message, () => submit(form, submitter?.isConnected ? submitter : null));
  else complain(form, outcome.message);
}

async function submit(form, submitter) {
  if (form.ariaBusy) return;
  await whileBusy(form, () => send(form, submitter));
  refresh();
}

document.addEventListener("submit", (event) => {
  event.preventDefault();
  if (event.target.method === "post") submit(event.target, event.submitter);
});

document.addEventListener("reset", (event) => {
  const form = event.target;
  event.preventDefault();
  if (form.ariaBusy) return;
  fill(form, {});
  keep(form, null);
  noticeOf(form)?.remove();
  refresh();
});
