// After each saved stroke, the server learns again, and the prediction follows.

import { post } from "./api.js";
import { isDrawn } from "./classes.js";
import { byId } from "./dom.js";
import { outbox } from "./outbox.js";
import { state, TAUGHT, update, watch } from "./state.js";

const STORED = "steadyslide-detail";

let isLearning = false;
let isStale = false;
let hasNewStrokes = false;

export const targets = () => state.classes.filter((one) => one.isTarget && isDrawn(one));

function advice() {
  const names = (isTarget) => state.classes.filter((one) => one.isTarget === isTarget).map(({ name }) => name).join(" or ");
  if (!names(true)) return "Tick a class to find.";
  if (!names(false)) return "Untick a class, or add one, for all that is not to be found.";
  const hasOther = state.classes.some((one) => !one.isTarget && isDrawn(one));
  if (targets().length) return hasOther ? "" : `Now brush some ${names(false)}: tissue that is not to be found.`;
  return `Brush a little ${names(true)}${hasOther ? "" : ` and a little ${names(false)}`}. A prediction then follows your strokes.`;
}

function say(text, isReady = false) {
  byId("lesson").textContent = text;
  byId("save").disabled = !isReady;
}

async function learn() {
  byId("add").disabled = !Object.keys(state.drawn).length;
  isStale = true;
  if (isLearning) return;
  isLearning = true;
  while (isStale) {
    isStale = false;
    try {
      if (advice()) throw new Error(advice());
      say("Learning…");
      const lesson = { targets: targets().map(({ name, colour }) => ({ name, colour })), mpp: state.detail };
      const { model } = await post("learn", { lesson });
      // A stroke asks to see its effect, unless the right pane shows that already.
      const isShown = state.otherSlide && state.otherModel === TAUGHT;
      update({ taught: model, ...(((hasNewStrokes && !isShown) || !state.models.length) && { model: TAUGHT }) });
      hasNewStrokes = false;
      const count = Object.keys(state.drawn).length;
      say(`Learnt from ${count === 1 ? "one slide" : `${count} slides`}. Where it is wrong, brush over it.`, true);
    } catch (error) {
      update({ taught: null });
      say(error.message);
    }
  }
  isLearning = false;
}

export function showTeaching() {
  update({ detail: Number(localStorage.getItem(STORED) ?? state.detail) });
  byId("detail").value = state.detail;
  byId("detail").onchange = ({ target }) => {
    localStorage.setItem(STORED, target.value);
    update({ detail: Number(target.value) });
  };
  outbox.addEventListener("saved", () => (hasNewStrokes = true));
  watch(["drawn", "classes", "detail"], learn);
  // Finding the tissue takes about as long as drawing the first two strokes.
  watch(["tool", "slide"], () => state.tool === "move" || post(`slides/${state.slide}/prepare`, { mpp: state.detail }).catch(() => {}));
}
