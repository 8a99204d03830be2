// What is unsent outlives a visit to another screen, and ends with the tab. It belongs to its project.

import { changedIn, fill, valuesOf } from "./fields.js";
import { tell } from "./notices.js";
import { newKey } from "./requests.js";

const nameOf = (form) => `draft ${document.body.dataset.project} ${form.getAttribute("action")} ${form.id}`;
const draftOf = (form) => JSON.parse(sessionStorage.getItem(nameOf(form))) ?? {};

/** `key` is that of a write that has had no answer. */
export function keep(form, key) {
  const changed = changedIn(form);
  const values = changed.length ? valuesOf([...changed, ...form.querySelectorAll("[name=seen]")]) : null;
  if (values || key) sessionStorage.setItem(nameOf(form), JSON.stringify({ values, key }));
  else sessionStorage.removeItem(nameOf(form));
}

export function keyFor(form) {
  const key = draftOf(form).key ?? newKey();
  keep(form, key);
  return key;
}

export function restore(form) {
  const { values, key } = draftOf(form);
  if (!values) return;
  fill(form, values);
  for (const fold of document.querySelectorAll("details")) fold.open ||= fold.contains(form);
  if (key && form.checkVisibility()) tell(form, "This may have arrived. Sending it again cannot do it twice.");
}

document.addEventListener("input", ({ target: { form } }) => {
  if (form?.method === "post") keep(form, draftOf(form).key);
});

// A draft is never folded away, where it would be forgotten and then sent with a later change.
document.addEventListener("click", (event) => {
  const form = event.target.closest("details[open] > summary")?.parentNode.querySelector(":scope > form");
  if (!form?.querySelector("[type=reset]") || !changedIn(form).length) return;
  event.preventDefault();
  tell(form, "Save your changes, or discard them.");
});

for (const form of document.forms) restore(form);
