// The address holds the slide, the place and the layers, so a reload or a bookmark returns there.

import { state, TAUGHT } from "./state.js";

export function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  const slide = (key) => (state.slides.has(given.get(key)) ? given.get(key) : null);
  const ids = ["", TAUGHT, ...state.models.map(({ id }) => id)];
  const model = (key) => ids.find((id) => id === given.get(key)) ?? state.models[0]?.id ?? "";
  const [x, y, zoom] = ["x", "y", "zoom"].map((key) => Number.parseFloat(given.get(key)));
  return {
    choices: {
      slide: slide("slide") ?? state.slides.keys().next().value,
      model: model("model"),
      otherSlide: slide("slide2"),
      otherModel: model("model2"),
      hiddenLayers: given.get("hide")?.split(" ").filter(Boolean) ?? state.hiddenLayers,
    },
    place: slide("slide") && Number.isFinite(x + y + zoom) && zoom > 0 ? { x, y, zoom } : null,
  };
}

export function writeAddress(place) {
  const given = new URLSearchParams({
    slide: state.slide,
    ...(place && { x: Math.round(place.x), y: Math.round(place.y), zoom: place.zoom.toPrecision(4) }),
    model: state.model,
    hide: state.hiddenLayers.join(" "),
    ...(state.otherSlide && { slide2: state.otherSlide, model2: state.otherModel }),
  });
  history.replaceState(null, "", `#${given}`);
}
