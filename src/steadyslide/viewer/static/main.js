// Puts the page together.

import { readAddress, writeAddress } from "./address.js";
import { get } from "./api.js";
import { showClasses } from "./classes.js";
import { showComparison } from "./compare.js";
import { connectDialogs } from "./dialogs.js";
import { byId } from "./dom.js";
import { connectKeys } from "./keys.js";
import { showLayerPanel } from "./layer-panel.js";
import { Pane } from "./pane.js";
import { Scene } from "./scene.js";
import { showSlideList } from "./slide-list.js";
import { state, update, watch } from "./state.js";
import { showStrokes } from "./strokes.js";
import { showTeaching } from "./teach.js";
import { showTools } from "./tools.js";

const isNarrow = matchMedia("(max-width: 60rem)").matches;
for (const id of ["list", "panel"]) {
  byId(id).hidden = isNarrow;
  byId(`toggle-${id}`).onclick = () => byId(id).toggleAttribute("hidden");
}

const { slides, models, tiles } = await get("slides");
update({ slides: new Map(slides.map((slide) => [slide.id, slide])), models, tiles });
byId("list").hidden ||= slides.length === 1;

const [left, right] = [new Pane(true), new Pane(false)];
const scenes = [new Scene(left, byId("notes"), true), new Scene(right, byId("other-notes"), false)];
const places = new Map(); // where each slide was left

function followAddress() {
  const { choices, place } = readAddress();
  places.set(choices.slide, place);
  if (place && left.geometry && choices.slide === state.slide) left.moveTo(place, true);
  update(choices);
}

followAddress();
addEventListener("hashchange", followAddress);
showComparison(left, right);
watch(["slide", "model", "otherSlide", "otherModel", "taught"], () => {
  scenes[0].show(state.slide, state.slide, state.model, () => places.get(state.slide));
  scenes[1].show(state.otherSlide, state.otherSlide && state.slide, state.otherModel, () => left.place() ?? places.get(state.slide));
});
watch(["slide", "model", "otherSlide", "otherModel", "hiddenLayers"], () => writeAddress(places.get(state.slide)));
for (const pane of [left, right]) {
  pane.addEventListener("settled", () => {
    if (left.geometry) places.set(state.slide, left.place(false));
    writeAddress(places.get(state.slide));
  });
}

// On a low screen, and with two panes, the notes on results need the room more.
byId("drawing").open = !models.length || innerHeight > 800;
watch(["otherSlide"], () => (byId("drawing").open &&= !state.otherSlide || state.tool !== "move"));
watch(["tool"], () => (byId("drawing").open ||= state.tool !== "move"));

const firstPicture = new Promise((resolve) => left.addEventListener("loaded", resolve));
showSlideList(firstPicture);
showLayerPanel(scenes);
showClasses();
showTeaching(firstPicture);
showStrokes(left);
showTools(left);
connectDialogs();
connectKeys(left, scenes);
