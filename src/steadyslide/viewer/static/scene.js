// What one pane shows: a slide, its own layers, and those of one model.

import { get } from "./api.js";
import { element, showNotes, swatch } from "./dom.js";
import { LayerTiles } from "./layer-tiles.js";
import { state, TAUGHT, watch } from "./state.js";

const OWN = "slide"; // the source of the layers that need no model
const ORDER = ["tissue", "probability", "mask", "readout", "annotations", "objects"]; // from below

// Washes of several colours would mix, so only the first of these that is shown has one.
const FILLED = ["probability", "readout", "mask", "objects", "annotations", "tissue"];

const rankedBy = (kinds) => (a, b) => kinds.indexOf(a.kind.split("-")[0]) - kinds.indexOf(b.kind.split("-")[0]);
export const byOrder = rankedBy(ORDER);

/** It sends "offers" when its layers change. */
export class Scene extends EventTarget {
  slide = null;
  #frame = null; // the slide in whose pixels it is shown
  #opened = null; // resolves once the slide is open, to whether it is
  #sources = { own: {}, model: {} }; // each has its address, layers and notes
  #alignment = [];

  constructor(pane, notesPlace, isFirst) {
    super();
    Object.assign(this, { pane, notesPlace, isFirst });
    pane.painters.push((context, view) => this.#paint(context, view));
    // Damage shows only when a tile is decoded.
    pane.addEventListener("loaded", () => this.#fetchNotes(this.#sources.own));
    watch(["hiddenLayers", "opacity", "isFilled"], () => this.#refresh());
  }

  get layers() {
    return Object.values(this.#sources).flatMap(({ layers = [] }) => layers).sort(byOrder);
  }

  /** With no `slide`, the pane is empty. `place` is asked where to go, once the slide is open. */
  async show(slide, frame, model, place) {
    if (slide !== this.slide || frame !== this.#frame) {
      [this.slide, this.#frame, this.#alignment] = [slide, frame, []];
      this.#sources = { own: {}, model: {} };
      this.#opened = this.#open(slide, frame, place);
      this.#changed();
    }
    const turn = (this.turn = Symbol());
    if (!(await this.#opened) || turn !== this.turn) return;
    this.#load("own", OWN, true);
    this.#load("model", model === TAUGHT ? state.taught : model, model !== TAUGHT);
  }

  async #open(slide, frame, place) {
    const isWanted = () => slide === this.slide && frame === this.#frame;
    this.pane.say(slide === frame || !slide ? "" : "Aligning the two slides…");
    if (!slide) return false;
    try {
      const [geometry, other] = await Promise.all([get(`slides/${frame}`), slide !== frame && get(`slides/${slide}?frame=${frame}`)]);
      if (!isWanted()) return false;
      if (other) {
        const { rescan, fit } = other.alignment;
        this.#alignment = [`Aligned as ${rescan ? "a rescan" : "a serial section"}: ${Math.round(100 * fit)}% of the patches agree.`];
      }
      this.pane.open(geometry, (...tile) => `slides/${slide}/tiles/${tile.join("/")}?frame=${frame}`, place);
      return true;
    } catch (error) {
      if (isWanted()) {
        this.pane.say(error.message);
        this.pane.dispatchEvent(new Event("loaded"));
      }
      return false;
    }
  }

  async #load(role, id, hasNotes) {
    const before = this.#sources[role];
    const address = id ? `slides/${this.slide}/sources/${id}` : undefined;
    if (address === before.address) return;
    // As strokes are drawn, each model's tiles stay until the next one's arrive.
    const earlier = !hasNotes && !before.hasNotes && address ? before.layers ?? [] : [];
    const source = (this.#sources[role] = { address, hasNotes, layers: earlier });
    try {
      const offers = address ? await get(`${address}/layers`) : [];
      source.layers = offers.map((offer) => {
        const { tiles, key } = earlier.find(({ kind }) => kind === offer.kind) ?? {};
        const own = tiles ?? new LayerTiles(this.pane, () => this.pane.repaint());
        return { ...offer, address: `${address}/layers/${offer.kind}`, tiles: own, key };
      });
      this.#fetchNotes(source);
    } catch (error) {
      Object.assign(source, { layers: [], notes: { warnings: [error.message] } });
    }
    this.#changed();
  }

  async #fetchNotes(source) {
    if (!source.address || !source.hasNotes) return;
    source.notes = await get(`${source.address}/notes`).catch(({ message }) => ({ warnings: [message] }));
    this.#showNotes();
  }

  #changed() {
    this.dispatchEvent(new Event("offers"));
    this.#refresh();
  }

  #shown() {
    return this.layers.filter(({ kind }) => !state.hiddenLayers.includes(kind));
  }

  #refresh() {
    const [filled] = this.#shown().sort(rankedBy(FILLED));
    for (const layer of this.#shown()) {
      const query = `frame=${this.#frame}&fill=${state.isFilled && layer === filled}`;
      layer.tiles.show((...tile) => `${layer.address}/${tile.join("/")}?${query}`, layer.coarsest);
      layer.described ??= get(layer.address).then(
        (key) => this.#showLegend((layer.key = key)),
        () => {}, // its tiles fail too, and say why
      );
    }
    this.#showLegend();
    this.#showNotes();
    this.#showActivity("");
    this.pane.repaint();
  }

  #paint(context, view) {
    const shown = this.#shown();
    context.globalAlpha = state.opacity;
    for (const { tiles } of shown) tiles.paint(context, view);
    const some = (flag) => shown.some(({ tiles }) => tiles[flag]);
    this.#showActivity(some("isBusy") ? "Working…" : some("isTooFar") ? "Zoom in to run the model" : "");
    if (some("error")) this.#showNotes();
  }

  #showActivity(text) {
    const chip = this.pane.part("activity");
    if (chip.textContent !== text) chip.textContent = text;
  }

  #showLegend() {
    const items = this.#shown().reverse().flatMap(({ title, key }) => {
      const entries = key?.ramp
        ? [["0", swatch(`linear-gradient(90deg, ${key.ramp})`, "ramp"), "1"]]
        : (key?.legend ?? []).map(({ name, colour, is_point }) => [swatch(colour, is_point ? "swatch ring" : "swatch"), name]);
      const heading = entries.length && entries[0][1] !== title ? [element("li", { className: "heading" }, title)] : [];
      return [...heading, ...entries.map((parts) => element("li", {}, ...parts))];
    });
    this.pane.part("legend").replaceChildren(...items);
  }

  #showNotes() {
    const notes = [this.#sources.model.notes, (this.slide !== this.#frame || this.isFirst) && this.#sources.own.notes].filter(Boolean);
    const errors = this.#shown().flatMap(({ tiles }) => tiles.error?.message ?? []);
    showNotes(this.notesPlace, {
      lines: [...this.#alignment, ...notes.flatMap(({ lines = [] }) => lines)],
      warnings: [...errors, ...notes.flatMap(({ warnings }) => warnings)],
    });
  }
}
