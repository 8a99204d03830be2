// Makes one tree equal to another, without touching what the user is doing.

import { changedIn, fill, typedIn, valuesOf } from "./fields.js";
import { complain, noticeOf } from "./notices.js";

const OWN_ATTRIBUTES = new Set(["open", "aria-busy", "aria-disabled"]);
const identity = (node) => node.getAttribute?.("id") ?? `${node.nodeName}.${node.classList?.[0] ?? ""}`;
const isOwn = (node) => node.hasAttribute?.("data-own");

export function morph(old, fresh) {
  // A change rests on the version that was shown when it began, until the user chooses otherwise.
  if (old.name === "seen") {
    old.latest = changedIn(old.form).length && old.value !== fresh.value ? fresh.value : null;
    if (old.latest) return;
  }
  if (old.isEqualNode(fresh) || isOwn(old)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  const own = old.matches("form") && valuesOf(changedIn(old));
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (OWN_ATTRIBUTES.has(name) || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  morphChildren(old, fresh);
  if (own) fill(old, own);
}

function morphChildren(old, fresh) {
  const unused = Map.groupBy([...old.childNodes].reverse(), identity);
  const pairs = [...fresh.childNodes].map((node) => [unused.get(identity(node))?.pop(), node]);
  const kept = new Set();
  for (const node of [...unused.values()].flat()) {
    const [typed] = node.querySelectorAll ? typedIn(node) : [];
    if (typed && !document.querySelector("form[aria-busy]") && !noticeOf(typed.form)) {
      complain(typed.form, "This was dealt with elsewhere. What you typed is kept here, unsent.");
    }
    if (typed || isOwn(node)) kept.add(node);
    else node.remove();
  }
  let place = old.firstChild;
  for (const [match, node] of pairs) {
    while (kept.has(place)) place = place.nextSibling;
    if (match && match === place) place = place.nextSibling;
    else if (match && old.moveBefore) old.moveBefore(match, place);
    else old.insertBefore(match ?? node, place);
    if (match) morph(match, node);
  }
}
