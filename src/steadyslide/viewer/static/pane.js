// One deep-zoom view of a slide, with a canvas above it. Positions are the slide's own pixels.

import { byId } from "./dom.js";
import { showScale } from "./scale-bar.js";
import { state } from "./state.js";

const OPTIONS = {
  drawer: "canvas",
  showNavigationControl: false,
  keyboardNavEnabled: false,
  animationTime: 0.3,
  immediateRender: true,
  imageLoaderLimit: 4,
  maxTilesPerFrame: 8,
  maxImageCacheCount: 400,
  minPixelRatio: 0.7,
  minZoomImageRatio: 0.5,
  maxZoomPixelRatio: 8,
  smoothTileEdgesMinZoom: Infinity,
  minScrollDeltaTime: 0,
  zoomPerScroll: 1.25,
  preserveImageSizeOnResize: true,
  visibilityRatio: 0.2,
  timeout: 600_000, // a slide without a pyramid is decoded whole for its first tile
  gestureSettingsMouse: { clickToZoom: false },
  gestureSettingsPen: { clickToZoom: false },
};
const OVERVIEW = {
  showNavigator: true,
  navigatorPosition: "TOP_RIGHT",
  navigatorWidth: 150,
  navigatorHeight: 105,
  navigatorAutoFade: false,
  navigatorBackground: "#fff",
  navigatorOpacity: 1,
  navigatorDisplayRegionColor: "#005a8f",
};

/** It sends "moved", "settled" once it rests, and "loaded" once all tiles in view are there. */
export class Pane extends EventTarget {
  geometry = null; // of the open slide: width, height, bounds, mpp and top level
  painters = []; // each takes the canvas's context and the view
  #isDue = false;

  constructor(hasOverview) {
    super();
    this.root = byId("panes").appendChild(byId("pane").content.firstElementChild.cloneNode(true));
    this.viewer = OpenSeadragon({ element: this.part("image"), ...OPTIONS, ...(hasOverview && OVERVIEW) });
    // The overview is drawn far smaller than its tile, and would otherwise look grainy.
    this.viewer.navigator?.world.addHandler("add-item", () => (this.viewer.navigator.drawer.context.imageSmoothingQuality = "high"));
    const send = (name) => this.dispatchEvent(new Event(name));
    for (const name of ["viewport-change", "after-resize"]) {
      this.viewer.addHandler(name, () => {
        this.#paint();
        send("moved");
      });
    }
    this.viewer.addHandler("animation-finish", () => send("settled"));
    this.viewer.addHandler("fully-loaded-change", ({ fullyLoaded }) => fullyLoaded && send("loaded"));
  }

  part(name) {
    return this.root.querySelector(`.${name}`);
  }

  /** Close the slide, and show a message in its place. */
  say(message) {
    this.geometry = null;
    this.viewer.close();
    this.part("message").textContent = message;
    this.#paint();
  }

  /** With no `place`, show the whole scanned area. */
  open(geometry, tileAddress, place) {
    const { width, height, top } = geometry;
    const getTileUrl = (level, column, row) => tileAddress(top - level, column, row);
    this.say("");
    this.viewer.addTiledImage({
      tileSource: { width, height, tileSize: state.tiles.side, minLevel: 0, maxLevel: top, getTileUrl },
      success: () => {
        this.geometry = geometry;
        this.moveTo(place() ?? this.whole(), true);
        this.repaint();
        this.dispatchEvent(new Event("settled"));
      },
    });
  }

  whole() {
    const [x, y, width, height] = this.geometry.bounds;
    const zoom = 0.96 * Math.min(this.root.clientWidth / width, this.root.clientHeight / height);
    return { x: x + width / 2, y: y + height / 2, zoom: Math.min(zoom, OPTIONS.maxZoomPixelRatio / 2) };
  }

  /** The centre, and the screen's pixels for each of the slide's: now, or where it is heading. */
  place(isCurrent = true) {
    if (!this.geometry) return null;
    const { viewport } = this.viewer;
    const { x, y } = viewport.getCenter(isCurrent).times(this.geometry.width);
    return { x, y, zoom: (viewport.getZoom(isCurrent) * viewport.getContainerSize().x) / this.geometry.width };
  }

  moveTo({ x, y, zoom }, isImmediate = false) {
    const { viewport } = this.viewer;
    viewport.zoomTo((zoom * this.geometry.width) / viewport.getContainerSize().x, null, isImmediate);
    viewport.panTo(new OpenSeadragon.Point(x, y).divide(this.geometry.width), isImmediate);
  }

  view(isCurrent = true) {
    const { x, y, zoom } = this.place(isCurrent);
    const size = this.viewer.viewport.getContainerSize().divide(zoom);
    return { left: x - size.x / 2, top: y - size.y / 2, width: size.x, height: size.y, zoom };
  }

  pointOf({ clientX, clientY }) {
    const { left, top, zoom } = this.view();
    const corner = this.root.getBoundingClientRect();
    return [left + (clientX - corner.left) / zoom, top + (clientY - corner.top) / zoom];
  }

  repaint() {
    if (this.#isDue) return;
    this.#isDue = true;
    requestAnimationFrame(() => this.#isDue && this.#paint());
  }

  #paint() {
    this.#isDue = false;
    const canvas = this.part("overlay");
    const { x, y } = this.viewer.viewport.getContainerSize().times(devicePixelRatio).apply(Math.round);
    if (canvas.width !== x || canvas.height !== y) Object.assign(canvas, { width: x, height: y });
    const context = canvas.getContext("2d");
    context.clearRect(0, 0, x, y);
    this.part("scale").hidden = !this.geometry;
    if (!this.geometry) return;
    const view = this.view();
    const scale = view.zoom * devicePixelRatio;
    showScale(this.part("scale"), view.zoom, this.geometry.mpp);
    for (const paint of this.painters) {
      context.save();
      context.setTransform(scale, 0, 0, scale, -view.left * scale, -view.top * scale);
      paint(context, view);
      context.restore();
    }
  }
}
