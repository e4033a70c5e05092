// Draws a data_visualization block. Every chart type becomes grouped bars, which is enough to check the numbers.

import { el, svg } from "./dom.js";

const COLOURS = ["#2a7fb8", "#e08a2e", "#3a9d78", "#c9506b", "#8468bd", "#7b8794"];
const [WIDTH, HEIGHT, LEFT, TOP, BOTTOM] = [620, 160, 48, 8, 22];
const colour = (n) => COLOURS[n % COLOURS.length];

/** Round axis values that cover zero and all of `values`. */
function ticks(values) {
  const low = Math.min(0, ...values);
  const high = Math.max(0, ...values) || (low ? 0 : 1);
  const rough = Math.max((high - low) / 4, values.every(Number.isInteger) ? 1 : 0);
  const step = [1, 2, 5, 10].map((n) => n * 10 ** Math.floor(Math.log10(rough))).find((n) => n >= rough);
  const first = Math.floor(low / step);
  return Array.from({ length: Math.ceil(high / step) - first + 1 }, (_, n) => +((first + n) * step).toPrecision(6));
}

export function chart({ title, chart: data }) {
  const series = data.series ?? [{ name: "share", data: data.segments }];
  const axes = data.axis_config ?? { categories: data.segments.map((segment) => segment.label) };
  const scale = ticks(series.flatMap((one) => one.data.map((point) => point.value)));
  const y = (value) => TOP + ((HEIGHT - TOP - BOTTOM) * (scale.at(-1) - value)) / (scale.at(-1) - scale[0]);
  const band = (WIDTH - LEFT) / axes.categories.length;
  const middle = (label) => LEFT + band * (axes.categories.indexOf(label) + 0.5);
  const width = Math.min(40, (band * 0.72) / series.length);
  const labelEvery = Math.ceil((Math.max(...axes.categories.map((label) => label.length)) * 6.2 + 6) / band);

  const grid = scale.map((value) => [
    svg("line", { x1: LEFT, x2: WIDTH, y1: y(value), y2: y(value) }),
    svg("text", { x: LEFT - 8, y: y(value) + 4, "text-anchor": "end" }, value.toLocaleString("en")),
  ]);
  const labels = axes.categories
    .filter((_, n) => n % labelEvery === 0)
    .map((label) => svg("text", { x: middle(label), y: HEIGHT - 5, "text-anchor": "middle" }, label));
  const bars = series.map((one, n) =>
    one.data.map(({ label, value }) => {
      const x = middle(label) + width * (n - series.length / 2);
      const box = { x, width: width * 0.92, y: y(Math.max(value, 0)), height: Math.abs(y(value) - y(0)), rx: 2 };
      return svg("rect", { ...box, class: "bar", fill: colour(n) }, svg("title", {}, `${one.name}, ${label}: ${value}`));
    }),
  );
  const legend = series.map((one, n) =>
    el("span", {}, svg("svg", { width: 10, height: 10 }, svg("circle", { cx: 5, cy: 5, r: 5, fill: colour(n) })), one.name),
  );
  const units = [axes.y_label, axes.x_label].filter(Boolean).join(" by ");
  return el(
    "figure.chart",
    {},
    el("figcaption", {}, title),
    svg("svg", { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": title }, grid, bars, labels),
    el("div.legend", {}, legend, units && el("span.units", {}, units)),
  );
}
