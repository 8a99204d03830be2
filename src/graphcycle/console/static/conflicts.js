// A write that would overwrite another's: both versions are shown, and only a choice sends it.

import { changedIn, fieldsIn, served } from "./fields.js";
import { attach } from "./notices.js";

const UNSEEN = /(?![\n\t\u200d])[\p{Cc}\p{Cf}]/gu;
const visible = (text) => text.replace(UNSEEN, (found) => `\\u{${found.codePointAt(0).toString(16)}}`);
const nameOf = (field) =>
  field.type === "radio" ? "Option" : (field.ariaLabel ?? field.labels[0].firstChild.textContent);

function inWords(field, value) {
  const choices = field.type === "radio" ? field.form.elements[field.name] : field.options;
  if (!choices) return value;
  const chosen = [...choices].find((choice) => choice.value === value);
  return (chosen?.labels?.[0].querySelector(".grow") ?? chosen)?.textContent.trim() ?? "";
}

function theirs(field) {
  if (field.type !== "radio") return served(field);
  return [...field.form.elements[field.name]].find((radio) => radio.defaultChecked)?.value;
}

export const isOvertaken = ({ elements: { seen } }) => Boolean(seen?.latest) && seen.latest !== seen.value;

/** `resend` is called once the user has chosen their own version. */
export function showBoth(form, message, resend) {
  const panel = document.getElementById("conflict").content.firstElementChild.cloneNode(true);
  panel.querySelector("[role=alert]").textContent = message;
  for (const field of changedIn(form)) {
    const row = panel.querySelector("tbody").insertRow();
    for (const words of [nameOf(field), inWords(field, theirs(field)), inWords(field, field.value)]) {
      row.insertCell().textContent = visible(words);
    }
  }
  // A form that starts blank, such as a ruling's, has no other version. The page around it shows the change.
  if (!fieldsIn(form).some((field) => field.type !== "hidden" && theirs(field))) panel.querySelector("table").remove();
  const { seen } = form.elements;
  const shown = seen.latest;
  panel.querySelector("[data-mine]").addEventListener("click", () => {
    seen.value = shown;
    resend();
  });
  attach(form, panel);
  panel.scrollIntoView({ block: "nearest" });
}
