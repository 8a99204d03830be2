// A run's pages: its live activity, and comments on the lines of its diff.

import { refresh } from "./live.js";

const ACTIVITY_MS = 1000; // What an agent does is no event in the journal.

setInterval(() => {
  if (!document.hidden && document.querySelector("[data-often]")) refresh();
}, ACTIVITY_MS);

// The line numbers are drawn by the row itself, so a click on them, and only on them, has it as its target.
document.addEventListener("click", ({ target }) => {
  const dialog = document.getElementById("commenting");
  const file = target.closest("[data-path]");
  if (!dialog || !file || !target.matches(".code > [data-new]")) return;
  const { elements } = dialog.querySelector("form");
  elements.path.value = file.dataset.path;
  elements.line.value = target.dataset.new || target.dataset.old;
  dialog.showModal();
  elements.text.focus();
});
