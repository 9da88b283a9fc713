// Building the page. Text goes in as text nodes, never as markup.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter(Boolean));
  return made;
}

export function swatch(background, className = "swatch") {
  const made = element("span", { className });
  made.style.background = background;
  return made;
}

export function fillSelect(select, choices, value) {
  select.replaceChildren(...choices.map(({ id, title }) => new Option(title, id)));
  select.value = value;
}

export function showNotes(place, { lines = [], warnings = [] }) {
  place.replaceChildren(
    ...[...new Set(warnings)].map((text) => element("p", { className: "warning" }, text)),
    ...lines.map((text) => element("p", {}, text)),
  );
}

export const fileName = (slide) => slide.name.split("/").pop();
