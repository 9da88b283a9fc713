// The strokes of the open slide: those on the disk, those on their way, and their history.

import { get } from "./api.js";
import { byId, showNotes } from "./dom.js";
import { outbox, pendingEdits, send, submit } from "./outbox.js";
import { state, update, watch } from "./state.js";

const EMPTY = { file: null, shapes: [], history: [], warnings: [] };
const ERASER = "#ffffff";

const tabs = new BroadcastChannel("steadyslide-strokes");
let drawing = EMPTY;
let pending = [];
let pane = null;

function outline(rings) {
  const path = new Path2D();
  for (const ring of rings) {
    ring.forEach(([x, y], n) => (n ? path.lineTo(x, y) : path.moveTo(x, y)));
    path.closePath();
  }
  return path;
}

function paintArea(context, path, colour, zoom) {
  Object.assign(context, { globalAlpha: state.isFilled ? 0.55 : 0, fillStyle: colour, lineJoin: "round" });
  context.fill(path, "evenodd");
  // The white rim tells a stroke from the prediction of the same colour.
  for (const [strokeStyle, width] of [["#fff", 3.5], [colour, 1.5]]) {
    Object.assign(context, { globalAlpha: 1, strokeStyle, lineWidth: width / zoom });
    context.stroke(path);
  }
}

/** One that the server has not yet merged with the others. */
export function paintStroke(context, { points, radius, colour = ERASER }, zoom) {
  if (!radius) return paintArea(context, outline([points]), colour, zoom);
  Object.assign(context, { globalAlpha: 0.65, strokeStyle: colour, lineWidth: 2 * radius, lineCap: "round", lineJoin: "round" });
  context.beginPath();
  for (const point of [points[0], ...points]) context.lineTo(...point);
  context.lineTo(points.at(-1)[0] + radius / 100, points.at(-1)[1]); // a lone point would not show
  context.stroke();
}

/** The history as it will be once the pending edits are saved. */
function history() {
  return pending.reduce((steps, { action, id, stroke }) => {
    if (stroke) return [...steps.filter((step) => !step.undone && step.id !== stroke.id), { id: stroke.id }];
    return steps.map((step) => (step.id === id ? { id, undone: action === "undo" } : step));
  }, drawing.history);
}

const undoable = () => history().findLast(({ undone }) => !undone);
const redoable = () => history().find(({ undone }) => undone);

function refresh() {
  pending = pendingEdits().filter(({ slide }) => slide === state.slide).map(({ edit }) => edit);
  byId("undo").disabled = !undoable();
  byId("redo").disabled = !redoable();
  const saved = drawing.file ? `Saved as ${drawing.file.split(/[\\/]/).pop()}` : "";
  Object.assign(byId("saved"), { textContent: pending.length ? "Saving…" : saved, title: drawing.file ?? "" });
  showNotes(byId("drawing-notes"), drawing);
  pane.repaint();
}

function take(saved) {
  drawing = { ...saved, shapes: saved.shapes.map((shape) => ({ ...shape, path: outline(shape.rings) })) };
  refresh();
}

function onSaved({ slide, drawing: saved }) {
  if (!state.slides.has(slide)) return;
  if (slide === state.slide) take(saved);
  const drawn = { ...state.drawn, [slide]: Object.fromEntries(saved.shapes.map(({ name, colour }) => [name, colour])) };
  if (!saved.shapes.length) delete drawn[slide];
  update({ drawn });
}

async function load() {
  const [slide, before] = [state.slide, drawing];
  const saved = await get(`slides/${slide}/strokes`).catch(() => null); // the pane says why
  if (saved && slide === state.slide && drawing === before) take(saved);
}

function edit(change, slide = state.slide) {
  submit(slide, change);
  refresh();
}

export function addStroke({ slide, ...stroke }) {
  edit({ action: "draw", stroke: { id: crypto.randomUUID(), ...stroke } }, slide);
  update({ hiddenLayers: state.hiddenLayers.filter((kind) => kind !== "strokes") });
}

export const undo = () => undoable() && edit({ action: "undo", id: undoable().id });
export const redo = () => redoable() && edit({ action: "redo", id: redoable().id });

export function showStrokes(onPane) {
  pane = onPane;
  pane.painters.push((context, { zoom }) => {
    if (state.hiddenLayers.includes("strokes")) return;
    for (const { path, colour } of drawing.shapes) paintArea(context, path, colour, zoom);
    const steps = history();
    for (const { stroke } of pending) {
      if (stroke && steps.some(({ id, undone }) => id === stroke.id && !undone)) paintStroke(context, stroke, zoom);
    }
  });
  outbox.addEventListener("saved", ({ detail }) => {
    onSaved(detail);
    tabs.postMessage(detail);
  });
  tabs.onmessage = ({ data }) => onSaved(data);
  addEventListener("focus", load); // another browser may have drawn
  watch(["slide"], () => {
    take(EMPTY);
    load();
  });
  byId("undo").onclick = undo;
  byId("redo").onclick = redo;
  get("drawn").then((drawn) => update({ drawn: { ...drawn, ...state.drawn } })).finally(send);
}
