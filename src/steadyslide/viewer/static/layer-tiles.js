// A layer's tiles. Only those in view are fetched, from the middle outwards, and a tile stays on
// screen until a sharper or newer one can take its place. A deep-zoom library would ask for every
// coarser level too, which for a live model is the whole slide.

import { picture } from "./api.js";
import { state } from "./state.js";

const KEPT = 100;
const MOST_IN_VIEW = 30; // of a live model; beyond that, it is a job for `segment`
// Of the browser's six connections, some must stay free for the slide and for strokes.
const AT_ONCE = 4;
const AT_ONCE_EACH = 2;

let fetching = 0;
const waiting = new Set();

export class LayerTiles {
  error = null;
  isTooFar = false;
  isBusy = false;
  #tiles = new Map(); // the one drawn longest ago is first
  #fetching = new Set();

  constructor(pane, onChange) {
    Object.assign(this, { pane, onChange });
  }

  /** `address` takes a tile's level, column and row. Tiles of an earlier address become stale. */
  show(address, coarsest) {
    if (address(0, 0, 0) !== this.address?.(0, 0, 0)) this.error = null;
    Object.assign(this, { address, coarsest });
  }

  paint(context, view) {
    const heading = this.pane.view(false);
    const level = this.#levelFor(heading.zoom);
    const wanted = this.#placesIn(heading, level);
    this.isTooFar = this.coarsest !== null && level < this.#levelFor(heading.zoom, Infinity) && wanted.length > MOST_IN_VIEW;
    const missing = this.isTooFar || this.error ? [] : wanted.filter((place) => !this.#isFresh(place));
    this.isBusy = missing.length > 0;
    missing.forEach((place) => this.#fetch(place));

    // Where the wanted level is missing, others stand in: the nearest first, and none over another.
    const shown = [...this.#tiles.values()].filter((tile) => overlaps(tile, view));
    const rank = (tile) => Math.abs(tile.level - level) + (tile.address === this.address(...tile.key) ? 0 : 100);
    const isComplete = !this.isTooFar && this.#placesIn(view, level).every((place) => this.#isFresh(place));
    const drawn = shown.filter((tile) => (isComplete ? !rank(tile) : rank(tile) < 100 || !this.isTooFar));
    this.#draw(context, drawn.sort((a, b) => rank(a) - rank(b)), level);
  }

  #draw(context, tiles, level) {
    const { a: scale, e: shiftX, f: shiftY } = context.getTransform();
    const { width, height } = context.canvas;
    context.save();
    context.resetTransform();
    for (const tile of tiles) {
      // On whole pixels of the screen, so that neighbours leave no seam.
      const [x, right] = [tile.left, tile.left + tile.width].map((at) => Math.round(at * scale + shiftX));
      const [y, bottom] = [tile.top, tile.top + tile.height].map((at) => Math.round(at * scale + shiftY));
      context.drawImage(tile.image, x, y, right - x, bottom - y);
      if (tiles.at(-1).level !== level || tiles[0].level !== level || this.isBusy) {
        const rest = new Path2D();
        rest.rect(0, 0, width, height);
        rest.rect(x, y, right - x, bottom - y);
        context.clip(rest, "evenodd");
      }
      this.#keep(tile);
    }
    context.restore();
  }

  #levelFor(zoom, coarsest = this.coarsest ?? Infinity) {
    const level = Math.round(-Math.log2(zoom));
    return Math.max(state.tiles.finest, Math.min(level, this.pane.geometry.top, coarsest));
  }

  #placesIn(view, level) {
    const span = state.tiles.side * 2 ** level;
    const range = (start, length, limit) => {
      const first = Math.floor(Math.max(start, 0) / span);
      return Array.from({ length: Math.ceil(Math.min(start + length, limit) / span) - first }, (_, n) => first + n);
    };
    const { width, height } = this.pane.geometry;
    const away = ([, column, row]) =>
      Math.hypot((column + 0.5) * span - view.left - view.width / 2, (row + 0.5) * span - view.top - view.height / 2);
    return range(view.top, view.height, height)
      .flatMap((row) => range(view.left, view.width, width).map((column) => [level, column, row]))
      .sort((a, b) => away(a) - away(b));
  }

  #isFresh(key) {
    return this.#tiles.get(`${key}`)?.address === this.address(...key);
  }

  async #fetch(key) {
    if (this.#fetching.has(`${key}`) || this.#fetching.size >= AT_ONCE_EACH) return;
    if (fetching >= AT_ONCE) return waiting.add(this);
    const address = this.address(...key);
    this.#fetching.add(`${key}`);
    fetching += 1;
    try {
      const image = await picture(address);
      const [level, column, row] = key;
      const [left, top] = [column, row].map((n) => n * state.tiles.side * 2 ** level);
      const [width, height] = [image.width, image.height].map((n) => n * 2 ** level);
      this.#keep({ key, address, image, level, left, top, width, height });
    } catch (error) {
      if (address === this.address(...key)) this.error = error;
    }
    this.#fetching.delete(`${key}`);
    fetching -= 1;
    for (const layer of [...waiting, this]) layer.onChange();
    waiting.clear();
  }

  #keep(tile) {
    this.#tiles.delete(`${tile.key}`);
    this.#tiles.set(`${tile.key}`, tile);
    if (this.#tiles.size > KEPT) this.#tiles.delete(this.#tiles.keys().next().value);
  }
}

const overlaps = (a, b) =>
  a.left < b.left + b.width && b.left < a.left + a.width && a.top < b.top + b.height && b.top < a.top + a.height;
