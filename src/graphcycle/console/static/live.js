// Keeps the page equal to what the server would send now, and says so only while that is true.

import { morph } from "./morph.js";
import { ask, parse, patience, pause } from "./requests.js";

const REFRESH_MS = 10_000; // Ages, a stopped driver and a stale receipt change with no event.
const REST_MS = 40; // A flood of commits must not keep the server rendering without pause.
const RECONNECT_MS = 1000;
const DOUBLE_CLICK_MS = 400;

const state = { streaming: false, current: true, locked: false };

function report(change) {
  const { streaming, current, locked } = Object.assign(state, change);
  const live = streaming && current;
  const textContent = locked ? "Open the new link" : live ? "Live" : "Offline, retrying";
  const connection = document.getElementById("connection");
  if (connection.textContent !== textContent) Object.assign(connection, { textContent, className: live ? "good" : "bad" });
}

let still = Promise.resolve();

/** After a click on a button nothing moves, so that a second click cannot land on what takes its place. */
export const stillness = () => still;

function pressed(event) {
  if (!event.detail || !event.target.closest("button")) return;
  if (event.detail === 1) {
    still = pause(DOUBLE_CLICK_MS);
    return;
  }
  // The system's double click may be slower than ours.
  event.preventDefault();
  event.stopPropagation();
}

document.addEventListener("click", pressed, { capture: true });

function show(page) {
  // Another project's console has taken this port. Nothing that was typed for this one may be sent to it.
  if (page.body.dataset.project !== document.body.dataset.project) return location.reload();
  const focused = document.activeElement;
  const restarted = page.body.dataset.start !== document.body.dataset.start;
  morph(document.body, page.body);
  document.title = page.title;
  document.documentElement.dataset.head = page.documentElement.dataset.head;
  if (restarted) listen();
  if (focused !== document.activeElement) {
    (focused.isConnected ? focused : document.getElementById(focused.id))?.focus({ preventScroll: true });
  }
}

let wanted = false;
let fetching = null;
let held = false;
let asked = 0;
let shown = 0;

export async function fetchOnce() {
  const turn = ++asked;
  const reply = await ask(location.href);
  await still;
  // A reply that was delayed must not put back an older page.
  if (turn < shown) return;
  shown = turn;
  const current = [200, 404].includes(reply?.status);
  if (held) wanted = true;
  else if (current) show(parse(reply.text));
  if (!current || !state.current) report({ current, locked: reply?.status === 403 });
}

async function fetchWhileWanted() {
  while (wanted && !held) {
    wanted = false;
    await fetchOnce();
    if (wanted) await pause(REST_MS);
  }
}

export function refresh() {
  wanted = true;
  return (fetching ??= fetchWhileWanted().finally(() => {
    fetching = null;
    if (wanted && !held) refresh();
  }));
}

/** Nothing on the page changes during a drag. */
export function hold(now) {
  held = now;
  if (wanted && !held) refresh();
}

let source;
let timer;

function after(ms, act) {
  clearTimeout(timer);
  timer = setTimeout(act, ms);
}

function lost() {
  source.close();
  report({ streaming: false });
  // The page's own reply says whether the console is back, or wants a new key.
  refresh();
  after(RECONNECT_MS, listen);
}

function listen() {
  // A browser opens only six connections to one server, so hidden tabs give theirs up.
  source?.close();
  clearTimeout(timer);
  if (document.hidden) return;
  source = new EventSource(document.body.dataset.events);
  after(patience(), lost);
  source.onerror = lost;
  source.onmessage = ({ data }) => {
    after(patience(), lost);
    report({ streaming: true });
    if (data !== document.documentElement.dataset.head || !state.current) refresh();
  };
}

document.addEventListener("visibilitychange", listen);
// A hidden tab still refreshes, for the count in its title.
setInterval(refresh, REFRESH_MS);
listen();
