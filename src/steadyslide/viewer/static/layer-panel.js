// The choice of model, layers and opacity. Layers are switched in both panes at once.

import { byId, element, fillSelect } from "./dom.js";
import { byOrder } from "./scene.js";
import { modelChoices, state, toggleLayer, update, watch } from "./state.js";

const KEYS = { tissue: "T", probability: "Shift+C", mask: "C", readout: "R", annotations: "A", objects: "D", strokes: "S" };

export function showLayerPanel(scenes) {
  function listLayers() {
    const offered = scenes.flatMap(({ layers }) => layers).sort(byOrder).reverse();
    const titles = new Map(offered.map(({ kind, title }) => [kind, title]));
    const items = [...(state.drawn[state.slide] ? [["strokes", "Strokes"]] : []), ...titles].map(([kind, title]) => {
      const box = element("input", { type: "checkbox", name: kind, onchange: () => toggleLayer(kind) });
      return element("li", {}, element("label", {}, box, title, element("kbd", { ariaHidden: true }, KEYS[kind.split("-")[0]])));
    });
    byId("layers").replaceChildren(...items);
    tickLayers();
  }

  function tickLayers() {
    for (const box of byId("layers").querySelectorAll("input")) box.checked = !state.hiddenLayers.includes(box.name);
  }

  for (const scene of scenes) scene.addEventListener("offers", listLayers);
  watch(["drawn"], listLayers);
  watch(["hiddenLayers"], tickLayers);
  watch(["model", "otherModel", "taught"], () => {
    fillSelect(byId("model"), modelChoices(), state.model);
    byId("model-field").hidden = modelChoices().length < 2;
  });
  watch(["opacity"], () => (byId("opacity").value = state.opacity));
  byId("model").onchange = ({ target }) => update({ model: target.value });
  byId("opacity").oninput = ({ target }) => update({ opacity: target.valueAsNumber });
}
