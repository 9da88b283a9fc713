// After each saved stroke, the server learns again, and the prediction follows.

import { get, post } from "./api.js";
import { isDrawn } from "./classes.js";
import { byId } from "./dom.js";
import { outbox } from "./outbox.js";
import { state, TAUGHT, update, watch } from "./state.js";

const [DETAIL, FEATURES] = ["steadyslide-detail", "steadyslide-features"];
const PATIENCE_MS = 3000;

let encoder = null; // its name, and whether it is on this computer
let isOffered = null; // resolves once that is known
let isLearning = false;
let isStale = false;
let hasNewStrokes = false;

export const targets = () => state.classes.filter((one) => one.isTarget && isDrawn(one));

async function features() {
  await isOffered;
  return { mpp: state.detail, encoder: state.usesEncoder };
}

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
      say(state.usesEncoder && !encoder.is_at_hand ? `Downloading ${encoder.name}…` : "Learning…");
      const lesson = { features: await features(), targets: targets().map(({ name, colour }) => ({ name, colour })) };
      const { model } = await post("learn", { lesson });
      if (lesson.features.encoder) showEncoder({ ...encoder, is_at_hand: true });
      // A stroke asks to see its effect, unless the right pane shows that already.
      const isShown = state.otherSlide && state.otherModel === TAUGHT;
      update({ taught: model, ...(((hasNewStrokes && !isShown) || !state.models.length) && { model: TAUGHT }) });
      hasNewStrokes = false;
      const count = Object.keys(state.drawn).length;
      say(`Learnt from ${count === 1 ? "one slide" : `${count} slides`}, and unvalidated. Where it is wrong, brush over it.`, true);
    } catch (error) {
      update({ taught: null });
      say(error.message);
    }
  }
  isLearning = false;
}

function showEncoder(offered) {
  encoder = offered;
  byId("features-field").hidden = !encoder;
  const text = encoder?.is_at_hand ? "Encoder" : "Encoder (download)";
  Object.assign(byId("features").options[1], { text, title: encoder?.name ?? "" });
}

/** An encoder that would have to be downloaded waits until the user chooses it. */
async function offerEncoder() {
  showEncoder(await get("encoder").catch(() => null));
  const usesEncoder = Boolean(encoder?.is_at_hand) && sessionStorage.getItem(FEATURES) !== "builtin";
  byId("features").value = usesEncoder ? "encoder" : "builtin";
  update({ usesEncoder });
}

/** The server's imports for learning wait for `firstPicture`, unless that is slow to come. */
export function showTeaching(firstPicture) {
  isOffered = Promise.race([firstPicture, new Promise((resolve) => setTimeout(resolve, PATIENCE_MS))]).then(offerEncoder);
  update({ detail: Number(localStorage.getItem(DETAIL) ?? state.detail) });
  byId("detail").value = state.detail;
  byId("detail").onchange = ({ target }) => {
    localStorage.setItem(DETAIL, target.value);
    update({ detail: Number(target.value) });
  };
  byId("features").onchange = ({ target }) => {
    sessionStorage.setItem(FEATURES, target.value);
    update({ usesEncoder: target.value === "encoder" });
  };
  outbox.addEventListener("saved", () => (hasNewStrokes = true));
  watch(["drawn", "classes", "detail", "usesEncoder"], learn);
  // Finding the tissue takes about as long as drawing the first two strokes.
  const prepare = async () => post(`slides/${state.slide}/prepare`, { features: await features() }).catch(() => {});
  watch(["tool", "slide", "usesEncoder"], () => state.tool === "move" || prepare());
}
