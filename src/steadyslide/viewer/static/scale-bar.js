// A bar of a round length, and the objective that would show as much.

const LONGEST_PX = 140;
const MPP_AT_1X = 10; // by the usual rule that a 20× scan has 0.5 µm/px

export function showScale(bar, zoom, mpp) {
  const unitsPerPx = (mpp ?? 1) / zoom;
  const power = 10 ** Math.floor(Math.log10(LONGEST_PX * unitsPerPx));
  const length = power * [5, 2, 1].find((step) => step * power <= LONGEST_PX * unitsPerPx * 1.0001);
  const round = (value) => Number(value.toPrecision(2)).toLocaleString("en");
  const metric = length >= 1000 ? `${round(length / 1000)} mm` : `${round(length)} µm`;
  bar.firstChild.textContent = mpp ? `${metric} · ${round(MPP_AT_1X / unitsPerPx)}×` : `${round(length)} px`;
  bar.lastChild.style.width = `${length / unitsPerPx}px`;
}
