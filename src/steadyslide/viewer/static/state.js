// What the user has chosen, and who is told when it changes.

export const TAUGHT = "strokes"; // in place of a model's id: the one that follows the strokes

export const state = {
  slides: new Map(),
  models: [],
  tiles: null, // their side, and the finest level of layers
  slide: null,
  model: "",
  otherSlide: null, // in the right pane, if there is one
  otherModel: "",
  hiddenLayers: ["tissue", "probability"],
  opacity: 1,
  isFilled: true,
  tool: "move",
  brush: 16, // its radius on the screen
  classes: [], // each has a name, a colour and isTarget
  activeClass: 0,
  detail: 1, // the taught model's µm/px
  usesEncoder: false,
  drawn: {}, // for each slide with strokes, the colour of each class on it
  taught: null, // the id of the model that the strokes now give
};

const watchers = [];

export function watch(keys, react) {
  watchers.push({ keys, react });
  react();
}

export function update(changes) {
  const changed = Object.keys(changes).filter((key) => state[key] !== changes[key]);
  Object.assign(state, changes);
  for (const { keys, react } of watchers) if (keys.some((key) => changed.includes(key))) react();
}

export function toggleLayer(kind) {
  const others = state.hiddenLayers.filter((hidden) => hidden !== kind);
  update({ hiddenLayers: state.hiddenLayers.includes(kind) ? others : [...others, kind] });
}

export const modelChoices = () => [
  { id: "", title: "None" },
  ...state.models,
  ...(state.taught || [state.model, state.otherModel].includes(TAUGHT) ? [{ id: TAUGHT, title: "Your strokes" }] : []),
];
