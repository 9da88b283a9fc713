// The classes to draw with: those of saved strokes, and those that the user has named.

import { byId, element } from "./dom.js";
import { submit } from "./outbox.js";
import { state, update, watch } from "./state.js";

const STORED = "steadyslide-classes";
const COLOURS = ["#00c88c", "#2f7bff", "#ffc800", "#ff5000", "#00e5ff", "#b14dff", "#a0ff00", "#ff3d7f", "#7a4b00"];
const FIRST = [
  { name: "Target", colour: COLOURS[0], isTarget: true },
  { name: "Other", colour: COLOURS[1], isTarget: false },
];

const tidy = (name) => name.normalize("NFC").trim().split(/\s+/).join(" ");
const isSame = (a, b) => a.toLowerCase() === b.toLowerCase();
const slidesWith = (name) => Object.keys(state.drawn).filter((slide) => Object.hasOwn(state.drawn[slide], name));

export const isDrawn = ({ name }) => slidesWith(name).length > 0;

// Names that are being replaced on the disk, and must not come back as classes meanwhile.
const former = new Set();

function change(number, changes) {
  update({ classes: state.classes.with(number, { ...state.classes[number], ...changes }) });
}

function rename(number, input) {
  const [old, name] = [state.classes[number].name, tidy(input.value)];
  const isTaken = state.classes.some((other, n) => n !== number && isSame(other.name, name));
  Object.assign(input, { readOnly: true, value: old });
  if (!name || isTaken || name === old) return;
  former.add(old);
  for (const slide of new Set([state.slide, ...slidesWith(old)])) submit(slide, { action: "rename", old, new: name });
  change(number, { name });
}

function startRenaming(number) {
  const input = byId("classes").children[number].querySelector("[type=text]");
  input.readOnly = false;
  input.focus();
  input.select();
}

export function chooseClass(number) {
  const tool = ["move", "eraser"].includes(state.tool) ? "brush" : state.tool;
  if (number < state.classes.length) update({ activeClass: number, tool });
}

function row({ name, colour, isTarget }, number) {
  const choice = element("input", { type: "radio", name: "class", className: "swatch", ariaLabel: `Draw ${name}` });
  choice.style.background = colour;
  const text = element("input", { type: "text", value: name, readOnly: true, maxLength: 80, tabIndex: -1, ariaLabel: "Name" });
  text.ondblclick = () => startRenaming(number);
  text.onblur = () => text.readOnly || rename(number, text);
  text.onkeydown = ({ key }) => {
    if (key === "Escape") text.value = name;
    if (key === "Escape" || key === "Enter") text.blur();
  };
  const find = element("input", { type: "checkbox", checked: isTarget, ariaLabel: `Find ${name}` });
  find.onchange = () => change(number, { isTarget: find.checked });
  const button = element("button", { onclick: () => startRenaming(number) }, "Rename");
  const onclick = ({ target }) => target === find || chooseClass(number);
  return element("li", { onclick }, choice, text, button, number < 9 && element("kbd", {}, `${number + 1}`), find);
}

function addClass() {
  let count = state.classes.length + 1;
  while (state.classes.some(({ name }) => isSame(name, `Class ${count}`))) count += 1;
  const colour = COLOURS.find((one) => state.classes.every((known) => known.colour !== one)) ?? COLOURS[count % COLOURS.length];
  update({ classes: [...state.classes, { name: `Class ${count}`, colour, isTarget: true }] });
  chooseClass(state.classes.length - 1);
  startRenaming(state.activeClass);
}

/** Saved strokes bring their classes, each in the place of an unused one of its colour. */
function adoptDrawn() {
  const found = new Map(Object.values(state.drawn).flatMap(Object.entries));
  const remembered = new Map(JSON.parse(localStorage.getItem(STORED) ?? "[]"));
  let classes = state.classes;
  for (const name of former) if (!found.has(name)) former.delete(name);
  for (const [name, colour] of found) {
    if (former.has(name) || classes.some((known) => known.name === name)) continue;
    const at = classes.findIndex((known) => !found.has(known.name) && (known.colour === colour || isSame(known.name, name)));
    const adopted = { name, colour, isTarget: remembered.get(name) ?? colour !== FIRST[1].colour };
    classes = at < 0 ? [...classes, adopted] : classes.with(at, adopted);
  }
  update({ classes });
}

export function showClasses() {
  update({ classes: FIRST });
  byId("add-class").onclick = addClass;
  watch(["classes"], () => {
    byId("classes").replaceChildren(...state.classes.map(row));
    if (state.classes === FIRST) return;
    const remembered = new Map(JSON.parse(localStorage.getItem(STORED) ?? "[]"));
    for (const { name, isTarget } of state.classes) remembered.set(name, isTarget);
    localStorage.setItem(STORED, JSON.stringify([...remembered]));
  });
  watch(["classes", "activeClass"], () => (byId("classes").children[state.activeClass].firstChild.checked = true));
  watch(["drawn"], adoptDrawn);
}
