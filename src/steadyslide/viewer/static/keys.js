// The keyboard, after QuPath's wherever that has the same thing. The table is also the help page.

import { chooseClass } from "./classes.js";
import { byId, element } from "./dom.js";
import { stepSlide } from "./slide-list.js";
import { state, toggleLayer, update } from "./state.js";
import { redo, undo } from "./strokes.js";
import { cancelSketch, finishSketch, holdSpace, removeCorner } from "./tools.js";

const PAN_PX = 120;
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

function bindings(pane, scenes) {
  const go = (right, down, factor) => () => {
    if (!pane.geometry) return;
    const { x, y, zoom } = pane.place(false);
    pane.moveTo({ x: x + (right * PAN_PX) / zoom, y: y + (down * PAN_PX) / zoom, zoom: zoom * factor });
    pane.viewer.viewport.applyConstraints();
  };
  const tool = (name) => () => update({ tool: name });
  const layer = (kind) => () => toggleLayer(kind);
  const brush = (factor) => () => update({ brush: clamp(Math.round(state.brush * factor), 3, 80) });
  const readouts = () => new Set(scenes.flatMap(({ layers }) => layers.map(({ kind }) => kind).filter((kind) => kind.startsWith("readout"))));
  const classes = Object.fromEntries([..."123456789"].map((digit, n) => [digit, () => chooseClass(n)]));
  return [
    ["Drag, arrows", "Move; while drawing, hold Space or the right button", { arrowleft: go(-1, 0, 1), arrowright: go(1, 0, 1), arrowup: go(0, -1, 1), arrowdown: go(0, 1, 1), " ": () => holdSpace(true) }],
    ["Wheel, + −", "Zoom", { "+": go(0, 0, 1.5), "=": go(0, 0, 1.5), "-": go(0, 0, 1 / 1.5) }],
    ["0", "The whole slide", { 0: () => pane.geometry && pane.moveTo(pane.whole()) }],
    ["Page Up, Page Down", "Previous and next slide", { pageup: () => stepSlide(-1), pagedown: () => stepSlide(1) }],
    ["M, B, P, E", "Move, brush, polygon, eraser; Alt also erases", { m: tool("move"), b: tool("brush"), p: tool("polygon"), e: tool("eraser") }],
    ["1 to 9", "Draw with that class", classes],
    ["[ ]", "Smaller and larger brush", { "[": brush(0.8), "]": brush(1.25) }],
    ["Double-click, Enter", "Close the polygon; Escape drops it", { enter: finishSketch, escape: cancelSketch, backspace: removeCorner }],
    ["Ctrl+Z, Ctrl+Shift+Z", "Undo and redo", { "ctrl+z": () => removeCorner() || undo(), "ctrl+shift+z": redo, "ctrl+y": redo }],
    ["A, D, S", "Annotations, objects, strokes", { a: layer("annotations"), d: layer("objects"), s: layer("strokes") }],
    ["C, Shift+C", "Mask, probability", { c: layer("mask"), "shift+c": layer("probability") }],
    ["T, R", "Tissue, read-outs", { t: layer("tissue"), r: () => readouts().forEach(toggleLayer) }],
    ["F", "Fill or only outline", { f: () => update({ isFilled: !state.isFilled }) }],
    ["Ctrl+wheel", "Opacity", {}],
    ["Shift+L, Shift+A", "The side panels", { "shift+l": () => byId("toggle-list").click(), "shift+a": () => byId("toggle-panel").click() }],
    ["?", "This list", { "?": () => byId("help").click() }],
  ];
}

/** Whether the focused control needs this key for itself. */
function isTaken({ target, key }) {
  if (document.querySelector("dialog[open]") || target.matches("[type=text]:read-write, [type=search]")) return true;
  if (key.startsWith("Arrow")) return target.matches("select, [type=range], [type=radio]");
  return [" ", "Enter"].includes(key) && target.matches("button, select, input");
}

export function connectKeys(pane, scenes) {
  const table = bindings(pane, scenes);
  const actions = new Map(table.flatMap(([, , keys]) => Object.entries(keys)));
  addEventListener("keydown", (event) => {
    const key = event.key.toLowerCase();
    const isControl = (event.ctrlKey || event.metaKey) && !event.getModifierState("AltGraph");
    const action = actions.get(`${isControl ? "ctrl+" : ""}${event.shiftKey && /^[a-z]$/.test(key) ? "shift+" : ""}${key}`);
    if (!action || isTaken(event) || (event.altKey && key.startsWith("arrow"))) return;
    event.preventDefault();
    action();
  });
  addEventListener("keyup", ({ key }) => key === " " && holdSpace(false));
  addEventListener("blur", () => holdSpace(false));
  // A control that was clicked gives the keys back; one that was reached with Tab keeps them.
  addEventListener("click", ({ target, detail }) => {
    if (detail && !target.closest("dialog") && !document.activeElement.matches("select, [type=text]:read-write, [type=search]")) document.activeElement.blur();
  });

  // A pinch on a touchpad arrives as Ctrl+wheel too, but with no key down.
  let isControlDown = false;
  for (const name of ["keydown", "keyup", "pointermove"]) addEventListener(name, (event) => (isControlDown = event.ctrlKey || event.metaKey));
  const fade = (event) => {
    if (!isControlDown) return;
    event.preventDefault();
    event.stopPropagation();
    update({ opacity: clamp(state.opacity - 0.1 * Math.sign(event.deltaY), 0, 1) });
  };
  byId("panes").addEventListener("wheel", fade, { capture: true, passive: false });

  byId("help-dialog").querySelector("dl").append(...table.flatMap(([keys, meaning]) => [element("dt", {}, keys), element("dd", {}, meaning)]));
  byId("help").onclick = () => byId("help-dialog").showModal();
}
