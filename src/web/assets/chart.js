import { h } from "./dom.js";
import { clock } from "./format.js";

const [WIDTH, HEIGHT] = [560, 170];
const PLOT = { left: 54, right: WIDTH - 8, top: 10, bottom: HEIGHT - 22 };
const COLOURS = 6;

/** The next of 1, 2, 4, 6, 10, 20…, whose half is as round. */
function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return [1, 2, 4, 6, 10].find((factor) => factor * power >= value) * power;
}

// A value that is not known leaves a gap. It is never drawn as zero.
function pathOf(values, x, y) {
  return values
    .map((value, at) => {
      if (value === null) return "";
      const point = `${x(at).toFixed(1)} ${y(value).toFixed(1)}`;
      return values[at - 1] == null ? `M${point}h0` : `L${point}`;
    })
    .join("");
}

/** `series` are pairs of a name and a value for each of `times`, in seconds. It ends at the last of them. */
export function chart({ title, times, series, seconds, least, format }) {
  const end = times.at(-1) ?? Date.now() / 1000;
  const span = Math.min(seconds, Math.max(end - (times[0] ?? end), 60));
  const top = roundUp(Math.max(least, ...series.map(([, values]) => Math.max(...values))));
  const xOf = (time) => PLOT.right - Math.min((end - time) / span, 1) * (PLOT.right - PLOT.left);
  const y = (value) => PLOT.bottom - (value / top) * (PLOT.bottom - PLOT.top);
  const latest = (values) => (values.at(-1) == null ? "unknown" : format(values.at(-1)));

  const grid = [0, top / 2, top].map((value) => [
    h("line", { x1: PLOT.left, x2: PLOT.right, y1: y(value), y2: y(value) }),
    h("text", { x: PLOT.left - 8, y: y(value) + 4, "text-anchor": "end" }, format(value)),
  ]);
  const hours = ["start", "middle", "end"].map((anchor, at) => {
    const time = end - (span * (2 - at)) / 2;
    return h("text", { x: xOf(time), y: HEIGHT - 4, "text-anchor": anchor }, clock(time * 1000));
  });
  const lines = series.map(([, values], at) =>
    h("path", { class: `series-${at % COLOURS}`, d: pathOf(values, (point) => xOf(times[point]), y) }),
  );
  const legend = series.map(([name, values], at) =>
    h("li", {}, h("i", { class: `series-${at % COLOURS}` }), `${name} `, h("b", {}, latest(values))),
  );
  return h(
    "figure",
    { class: "card chart" },
    h("figcaption", {}, h("h3", {}, title), h("ul", {}, legend)),
    h(
      "svg",
      { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": `${title} over time` },
      grid,
      hours,
      lines,
    ),
  );
}
