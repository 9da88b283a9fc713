// The right pane: another model, or another slide in the left one's frame. Both move as one.

import { byId, fileName, fillSelect } from "./dom.js";
import { modelChoices, state, update, watch } from "./state.js";

/** Rescans first, then the patient's other slides, then the rest. */
function byKinship(own) {
  const distance = (slide) =>
    slide === own ? 0 : slide.glass === own.glass ? 1 : own.patient && slide.patient === own.patient ? 2 : 3;
  return [...state.slides.values()].map((slide) => [distance(slide), slide]).sort(([a], [b]) => a - b);
}

/** What is most likely meant: a second model, or else the same model on a second scan. */
function suggestion() {
  const model = modelChoices().find(({ id }) => id && id !== state.model);
  const [distance, slide] = byKinship(state.slides.get(state.slide))[1] ?? [];
  if (model && state.model) return { otherSlide: state.slide, otherModel: model.id };
  return distance < 3 ? { otherSlide: slide.id, otherModel: state.model } : { otherSlide: state.slide, otherModel: "" };
}

function link(left, right) {
  let leader = left;
  for (const [pane, other] of [[left, right], [right, left]]) {
    for (const name of ["pointerdown", "wheel"]) pane.root.addEventListener(name, () => (leader = pane), true);
    pane.addEventListener("moved", () => pane === leader && pane.geometry && other.geometry && other.moveTo(pane.place(), true));
  }
  addEventListener("keydown", () => (leader = left), true);
  watch(["slide", "otherSlide"], () => (leader = left));
}

export function showComparison(left, right) {
  link(left, right);
  byId("compare").onclick = () => update(state.otherSlide ? { otherSlide: null } : suggestion());
  byId("other-slide").onchange = ({ target }) => update({ otherSlide: target.value });
  byId("other-model").onchange = ({ target }) => update({ otherModel: target.value });

  let before = state.slide;
  watch(["slide"], () => {
    const [wasSame, hasChanged] = [state.otherSlide === before, state.slide !== before];
    before = state.slide;
    if (!state.otherSlide || !hasChanged) return;
    const kin = byKinship(state.slides.get(state.slide)).filter(([distance]) => distance === 1 || distance === 2);
    const { domain } = state.slides.get(state.otherSlide);
    const [, next] = kin.find(([, slide]) => slide.domain === domain) ?? kin[0] ?? [];
    update({ otherSlide: (!wasSame && next?.id) || state.slide });
  });

  watch(["slide", "otherSlide"], () => {
    byId("compare").ariaPressed = Boolean(state.otherSlide);
    right.root.hidden = byId("comparison").hidden = !state.otherSlide;
    if (!state.otherSlide) return;
    const choices = byKinship(state.slides.get(state.slide)).map(([distance, slide]) => ({
      id: slide.id,
      title: ["The same slide", `Rescan: ${fileName(slide)}`][distance] ?? fileName(slide),
    }));
    fillSelect(byId("other-slide"), choices, state.otherSlide);
  });

  watch(["slide", "otherSlide", "model", "otherModel", "taught"], () => {
    fillSelect(byId("other-model"), modelChoices(), state.otherModel);
    for (const [pane, slide, model] of [[left, state.slide, state.model], [right, state.otherSlide, state.otherModel]]) {
      const title = modelChoices().find(({ id }) => id && id === model)?.title;
      const names = state.otherSlide ? [state.otherSlide !== state.slide && fileName(state.slides.get(slide)), title] : [];
      pane.part("caption").textContent = names.filter(Boolean).join(" · ");
    }
  });
}
