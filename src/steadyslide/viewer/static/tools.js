// Brush, eraser and polygon. With any of them, Space or another mouse button still moves the slide.

import { byId } from "./dom.js";
import { state, update, watch } from "./state.js";
import { addStroke, paintStroke } from "./strokes.js";

const STEP_PX = 2; // on the screen, between the points of a stroke
const NEAR_PX = 8;
const MOST_POINTS = 5000; // a longer stroke goes on as a second one

let pane = null;
let sketch = null; // the stroke that is being made
let lastPointerEvent = null;
let dragFrom = null;
let isSpaceHeld = false;

const gap = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]) * pane.view().zoom;
const pointOf = (event) => pane.pointOf(event).map((at) => Math.round(at * 100) / 100);
const isDrawing = () => state.tool !== "move" && !isSpaceHeld && pane.geometry;

function begin(event) {
  const { name, colour } = state.classes[state.activeClass];
  const erases = state.tool === "eraser" || event.altKey;
  const radius = state.tool === "polygon" ? undefined : state.brush / pane.view().zoom;
  return { slide: state.slide, points: [], radius, ...(!erases && { name, colour }) };
}

export function finishSketch() {
  if (sketch && (sketch.radius || sketch.points.length > 2)) addStroke(sketch);
  cancelSketch();
}

export function cancelSketch() {
  sketch = null;
  pane.repaint();
}

/** Take back a polygon's last corner, and say whether there was one. */
export function removeCorner() {
  if (!sketch || sketch.radius) return false;
  sketch.points.pop();
  if (!sketch.points.length) sketch = null;
  pane.repaint();
  return true;
}

function press(event) {
  if (!event.target.closest(".openseadragon-canvas") || event.target.closest(".navigator") || !pane.geometry) return;
  if (!event.button && !(isDrawing() && event.isPrimary)) return; // OpenSeadragon's
  event.stopPropagation();
  event.preventDefault();
  document.activeElement.blur();
  pane.root.setPointerCapture(event.pointerId);
  if (event.button) return (dragFrom = pane.pointOf(event));
  const point = pointOf(event);
  const ends = sketch?.points.length > 2 ? [sketch.points[0], sketch.points.at(-1)] : [];
  if (ends.some((end) => gap(end, point) < NEAR_PX)) return finishSketch();
  sketch ??= begin(event);
  sketch.points.push(point);
  pane.repaint();
}

function move(event) {
  if (!pane.geometry) return;
  lastPointerEvent = event;
  if (dragFrom) {
    const [{ x, y, zoom }, [nowX, nowY]] = [pane.place(), pane.pointOf(event)];
    return pane.moveTo({ x: x + dragFrom[0] - nowX, y: y + dragFrom[1] - nowY, zoom }, true);
  }
  if (sketch && pane.root.hasPointerCapture(event.pointerId)) {
    const point = pointOf(event);
    if (gap(sketch.points.at(-1), point) >= (sketch.radius ? STEP_PX : NEAR_PX)) sketch.points.push(point);
    if (sketch.radius && sketch.points.length >= MOST_POINTS) {
      addStroke(sketch);
      sketch = { ...sketch, points: [point] };
    }
  }
  if (state.tool !== "move") pane.repaint();
}

function release() {
  dragFrom = null;
  if (sketch?.radius) finishSketch();
  pane.dispatchEvent(new Event("settled"));
}

function paint(context, { zoom }) {
  const pointer = lastPointerEvent && isDrawing() ? pane.pointOf(lastPointerEvent) : null;
  if (sketch) paintStroke(context, sketch.radius || !pointer ? sketch : { ...sketch, points: [...sketch.points, pointer] }, zoom);
  if (!pointer || state.tool === "polygon") return;
  context.beginPath();
  context.arc(...pointer, state.brush / zoom, 0, 2 * Math.PI);
  const colour = state.tool === "eraser" ? "#1d2329" : state.classes[state.activeClass].colour;
  for (const [strokeStyle, width] of [["#fff", 3], [colour, 1.5]]) {
    Object.assign(context, { globalAlpha: 1, strokeStyle, lineWidth: width / zoom });
    context.stroke();
  }
}

export function holdSpace(isHeld) {
  isSpaceHeld = isHeld;
  pane.root.classList.toggle("drawing", state.tool !== "move" && !isHeld);
  pane.repaint();
}

export function showTools(onPane) {
  pane = onPane;
  pane.painters.push(paint);
  pane.root.addEventListener("pointerdown", press, true);
  pane.root.addEventListener("pointermove", move, true);
  pane.root.addEventListener("lostpointercapture", ({ target }) => target === pane.root && release());
  pane.root.addEventListener("pointerleave", () => pane.repaint((lastPointerEvent = null)));
  pane.root.addEventListener("contextmenu", (event) => event.preventDefault());
  addEventListener("pagehide", finishSketch);
  for (const button of byId("tools").children) button.onclick = () => update({ tool: button.dataset.tool });
  byId("brush").oninput = ({ target }) => update({ brush: target.valueAsNumber });
  watch(["brush", "activeClass"], () => pane.repaint((byId("brush").value = state.brush)));
  watch(["tool", "slide"], () => {
    finishSketch();
    holdSpace(false);
    for (const button of byId("tools").children) button.ariaPressed = button.dataset.tool === state.tool;
  });
}
