// The list of slides. A row's thumbnail and status are fetched once it is in sight.

import { get } from "./api.js";
import { byId, element, fileName } from "./dom.js";
import { state, update, watch } from "./state.js";

const STATUS = { annotation: "annotated", segment: "segmented", measure: "measured", tissue: "tissue found" };

const rows = new Map();
const inSight = new Set();
const statuses = new Map();
const namesakes = new Map();
let isFetching = false;

/** With its folder, where the file's name alone would not tell it from another. */
const shortName = (slide) => (namesakes.get(fileName(slide)) > 1 ? slide.name.split("/").slice(-2).join("/") : fileName(slide));

function describe(id) {
  const slide = state.slides.get(id);
  const { thumbnail, error, warnings = [], has = [] } = statuses.get(id) ?? {};
  const facts = [state.drawn[id] && "strokes", ...has.map((key) => STATUS[key]), slide.domain].filter(Boolean);
  const picture = element("span", { className: "thumbnail" });
  if (thumbnail) picture.style.backgroundImage = `url(${thumbnail})`;
  const text = element(
    "span",
    {},
    element("b", {}, ...shortName(slide).split(/(?=[._/])/).flatMap((part) => [element("wbr"), part])),
    facts.length && element("small", {}, facts.join(" · ")),
    error && element("small", { className: "fault" }, "Can't be opened"),
    warnings.length && element("small", { className: "doubt" }, `⚠ ${warnings[0]}`),
  );
  const button = rows.get(id).firstChild;
  button.title = [slide.name, facts.join(", "), error, ...new Set(warnings)].filter(Boolean).join("\n");
  button.replaceChildren(picture, text);
}

// One at a time: the browser's few connections belong to the slide on screen.
async function fetchStatuses() {
  if (isFetching) return;
  isFetching = true;
  for (let id; (id = [...inSight].find((one) => !statuses.has(one))); ) {
    statuses.set(id, await get(`slides/${id}/status`).catch(({ message }) => ({ error: message })));
    describe(id);
  }
  isFetching = false;
}

export function stepSlide(step) {
  const ids = [...rows].filter(([, row]) => !row.hidden).map(([id]) => id);
  update({ slide: ids[ids.indexOf(state.slide) + step] ?? state.slide });
}

/** Thumbnails wait for `firstPicture`. */
export function showSlideList(firstPicture) {
  const observer = new IntersectionObserver((changes) => {
    for (const { target, isIntersecting } of changes) {
      inSight[isIntersecting ? "add" : "delete"](target.dataset.id);
      if (isIntersecting) describe(target.dataset.id);
    }
    firstPicture.then(fetchStatuses);
  });
  for (const [id, slide] of state.slides) {
    const button = element("button", { onclick: () => update({ slide: id }) }, element("span", { className: "thumbnail" }), fileName(slide));
    const row = byId("slides").appendChild(element("li", {}, button));
    row.dataset.id = id;
    rows.set(id, row);
    namesakes.set(fileName(slide), (namesakes.get(fileName(slide)) ?? 0) + 1);
    observer.observe(row);
  }
  byId("filter").oninput = ({ target }) => {
    for (const [id, { name, patient, domain }] of state.slides) {
      rows.get(id).hidden = ![name, patient, domain].join(" ").toLowerCase().includes(target.value.toLowerCase());
    }
  };
  watch(["drawn"], () => inSight.forEach(describe));
  watch(["slide"], () => {
    byId("slides").querySelector("[aria-current]")?.removeAttribute("aria-current");
    rows.get(state.slide).firstChild.setAttribute("aria-current", true);
    rows.get(state.slide).scrollIntoView({ block: "nearest" });
    document.title = byId("title").textContent = fileName(state.slides.get(state.slide));
  });
}
