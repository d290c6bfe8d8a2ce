// What several views are made of.
import { h } from "./dom.js";

const TONES = {
  good: ["running", "verified"],
  busy: ["copying"],
  warn: ["paused", "parked", "undecided", "unchecked", "late", "blocks cutover"],
  bad: ["failed", "retrying", "stalled", "stopped", "different", "missing", "extra"],
};
const SIGNS = { good: "✓", busy: "↻", warn: "!", bad: "✕", plain: "–" };

export function toneOf(word) {
  return Object.keys(TONES).find((tone) => TONES[tone].includes(word)) ?? "plain";
}

/** Colour is never the only sign. */
export function sign(tone) {
  return h("span", { class: `sign ${tone}`, "aria-hidden": "true" }, SIGNS[tone]);
}

export function badge(word) {
  return h("span", { class: `badge ${toneOf(word)}` }, sign(toneOf(word)), word);
}

/** Tandem's messages put commands between backticks. */
export function prose(text) {
  return text.split("`").map((part, at) => (at % 2 === 1 ? h("code", {}, part) : part));
}

export function linkTo(view, query = {}) {
  const search = String(new URLSearchParams(query));
  return `#/${view}${search && "?"}${search}`;
}

export function heading(title, ...actions) {
  return h("div", { class: "heading" }, h("h2", {}, title), h("div", { class: "actions" }, actions));
}

export function empty(title, ...explanation) {
  return h("div", { class: "card empty" }, h("h3", {}, title), explanation);
}

/** A row is a list of cells, or `{ key, cells, isChosen }`. */
export function table(columns, rows) {
  const line = ({ key, cells, isChosen }) =>
    h(
      "tr",
      { "data-key": key, class: isChosen && "chosen" },
      cells.map((cell) => h("td", {}, cell)),
    );
  const titles = columns.map((title) => h("th", { scope: "col" }, title));
  const body = rows.map((row) => line(Array.isArray(row) ? { cells: row } : row));
  return h(
    "div",
    { class: "card scrolls" },
    h("table", {}, h("thead", {}, h("tr", {}, titles)), h("tbody", {}, body)),
  );
}

export function meter(label, fraction, text, warnsWhenFull = true) {
  return h(
    "div",
    { class: "meter" },
    h("span", {}, label),
    h("span", {}, text),
    h("progress", {
      value: fraction,
      "aria-label": label,
      class: warnsWhenFull && fraction >= 0.8 && "full",
    }),
  );
}

/** A list beside the one of its items that is open. That comes first, for the keyboard and on a phone. */
export function listAndDetail(list, detail) {
  return h(
    "div",
    { class: "split" },
    h("section", { "aria-label": "Detail", tabindex: -1 }, detail),
    h("div", {}, list),
  );
}

export function trouble(error) {
  const fix = error.fix && h("p", {}, prose(error.fix));
  return h("div", { class: "card notice bad" }, sign("bad"), h("div", {}, h("p", {}, error.message), fix));
}
