// Moving tasks. What is allowed comes from the server's table, as the move menu; a drag reads the same menu.

import { restore } from "./drafts.js";
import { whileBusy } from "./forms.js";
import { hold, refresh, stillness } from "./live.js";
import { toast } from "./notices.js";
import { ask, newKey, parse, write } from "./requests.js";

const mover = document.getElementById("mover");
const columns = () => document.querySelectorAll(".column");

/** A button's `data-move` may name another of the task's forms than its moves. */
async function menu({ task, seen }, { to = "", move = "" } = {}) {
  const reply = await ask(`/tasks/${task}/${move || "moves"}?${new URLSearchParams({ seen, to })}`);
  if (reply?.status === 200) return parse(reply.text).forms[0];
  toast("The console did not answer. Try again.", false);
}

async function openMenu(about, entry) {
  const form = await menu(about, entry);
  if (!form) return;
  mover.close();
  mover.replaceChildren(form);
  mover.showModal();
  restore(form);
  // The second half of a double click must not press what has just opened.
  whileBusy(form, stillness);
}

let opener;

// The card may be in another column by now, and its button a new one.
mover.addEventListener("close", () => document.getElementById(opener)?.focus({ preventScroll: true }));

document.addEventListener("click", ({ target }) => {
  const button = target.closest("[data-move]");
  if (!button || button.ariaBusy || button.ariaDisabled) return;
  opener = button.id || opener;
  whileBusy(button, () => openMenu(button.closest("[data-task]").dataset, button.dataset));
});

// The move was chosen for the task as it was, so it has to be chosen anew.
mover.addEventListener("conflict", () => mover.close());

let drag = null;

document.addEventListener("dragstart", async ({ target: card, dataTransfer }) => {
  if (!card.matches?.(".card")) return;
  dataTransfer.setData("application/x-graphcycle-task", card.dataset.task);
  dataTransfer.effectAllowed = "move";
  hold(true);
  const begun = (drag = { card, targets: menu(card.dataset) });
  const targets = await begun.targets;
  if (drag !== begun || !targets) return;
  card.classList.add("lifted");
  for (const column of columns()) {
    const entry = targets.querySelector(`[data-to="${column.dataset.column}"]`);
    if (!entry) continue;
    const refused = "refused" in entry.dataset;
    column.dataset.drop = refused ? "refused" : "allowed";
    column.querySelector(".hint").textContent = refused ? entry.textContent : "Drop here";
  }
});

function over(event) {
  const column = drag && event.target.closest?.(".column");
  for (const each of columns()) each.classList.toggle("over", each === column);
  if (column) event.preventDefault();
}

document.addEventListener("dragenter", over);
document.addEventListener("dragover", over);

document.addEventListener("drop", async (event) => {
  const column = drag && event.target.closest?.(".column");
  if (!column || column.contains(drag.card)) return;
  event.preventDefault();
  const { card } = drag;
  const [about, to] = [{ ...card.dataset }, column.dataset.column];
  const entry = (await drag.targets)?.querySelector(`[data-to="${to}"][data-move]`);
  if (entry) return openMenu(about, entry.dataset);
  whileBusy(card, async () => {
    const { ok, message } = await write(`/tasks/${about.task}/move`, { column: to, seen: about.seen }, newKey(), toast);
    toast(message, ok);
  });
});

document.addEventListener("dragend", () => {
  drag?.card.classList.remove("lifted");
  drag = null;
  for (const column of columns()) {
    delete column.dataset.drop;
    column.classList.remove("over");
  }
  hold(false);
});

document.getElementById("filter")?.addEventListener("input", ({ target }) => {
  history.replaceState(null, "", target.value ? `?${new URLSearchParams({ q: target.value })}` : "/board");
  refresh();
});
