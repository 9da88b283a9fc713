// Edits on their way to the server. Each stays in the browser's storage until it is on the disk,
// so it outlives a reload, a closed tab or a crashed viewer. Sending one twice does no harm.

import { post } from "./api.js";
import { byId } from "./dom.js";
import { state } from "./state.js";

const PREFIX = "steadyslide-edit-";
const RETRY_MS = 2000;

const unstored = new Map(); // those that the storage had no room for
let isSending = false;
let lastTime = 0;

/** It sends "saved", with the slide and its drawing. */
export const outbox = new EventTarget();

/** Oldest first. Those of slides that this viewer lacks wait for one that has them. */
export function pendingEdits() {
  const stored = Object.entries(localStorage).filter(([key]) => key.startsWith(PREFIX));
  return [...stored, ...unstored]
    .sort()
    .map(([key, text]) => ({ key, ...JSON.parse(text) }))
    .filter(({ slide }) => state.slides.has(slide));
}

export function submit(slide, edit) {
  lastTime = Math.max(Date.now(), lastTime + 1);
  const entry = [`${PREFIX}${lastTime}-${crypto.randomUUID()}`, JSON.stringify({ slide, edit })];
  try {
    localStorage.setItem(...entry);
  } catch {
    unstored.set(...entry);
  }
  send();
}

export async function send() {
  if (isSending) return;
  isSending = true;
  // One tab at a time, so that edits arrive in order.
  const faults = await navigator.locks.request(PREFIX, sendAll);
  isSending = false;
  const count = pendingEdits().length;
  byId("alert").hidden = !faults.size;
  if (faults.size) {
    const kept = `${count} ${count === 1 ? "edit is" : "edits are"} not saved yet, and will wait in this browser.`;
    byId("alert").textContent = [...new Set(faults.values()), count ? kept : ""].join(" ");
  }
  if (count) setTimeout(send, faults.size ? RETRY_MS : 0);
}

/** Return the fault of each slide that has one. The other slides' edits go on. */
async function sendAll() {
  const faults = new Map();
  for (let next; (next = pendingEdits().find(({ slide }) => !faults.has(slide))); ) {
    const { key, slide, edit } = next;
    const forget = () => unstored.delete(key) || localStorage.removeItem(key);
    try {
      const drawing = await post(`slides/${slide}/strokes`, { edit });
      forget();
      outbox.dispatchEvent(new CustomEvent("saved", { detail: { slide, drawing } }));
    } catch (error) {
      faults.set(slide, error.message);
      if (error.status === 400) forget(); // it can never be saved
    }
  }
  return faults;
}

// A tab whose viewer has stopped leaves its edits to the tab of the next one.
addEventListener("storage", ({ key, newValue }) => newValue && key.startsWith(PREFIX) && send());
addEventListener("beforeunload", (event) => unstored.size && event.preventDefault());
