// Dialogs and the keyboard.

import "./forms.js";
import "./board.js";
import "./runs.js";

document.addEventListener("click", ({ target }) => {
  document.getElementById(target.closest("[data-open]")?.dataset.open)?.showModal();
  target.closest("[data-close]")?.closest("dialog").close();
});

function step(by) {
  const items = [...document.querySelectorAll("[data-item]")];
  const at = items.findLastIndex((item) => item.contains(document.activeElement));
  items[Math.max(0, Math.min(items.length - 1, at + by))]?.focus();
}

function press(event) {
  const { key, target } = event;
  if (key === "Enter" && (event.ctrlKey || event.metaKey) && target.form) {
    target.form.requestSubmit(target.form.querySelector(".primary"));
    return true;
  }
  const typing = target.matches("textarea, select, input:not([type=radio])");
  if (typing || event.ctrlKey || event.metaKey || event.altKey || target.closest("dialog[open]")) return false;
  if (key === "j" || key === "k") {
    step(key === "j" ? 1 : -1);
    return true;
  }
  const selector = `[data-key="${CSS.escape(key)}"]`;
  const near = target.closest(".card")?.querySelector(selector);
  const control = near ?? document.querySelector(`${selector}:not(.card *)`);
  control?.focus();
  control?.click();
  return Boolean(control);
}

document.addEventListener("keydown", (event) => {
  if (press(event)) event.preventDefault();
});
