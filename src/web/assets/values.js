// Shows a database's values exactly, and rows side by side.
import { Digits } from "./api.js";
import { h } from "./dom.js";
import { size } from "./format.js";

// What would otherwise be unseen, or would reorder the text around it.
const UNSEEN = /([^\P{Cc}\n]|\p{Cf}|^\s+|\s+$)/u;

function special(text) {
  return h("span", { class: "special" }, text);
}

function spelled(letters) {
  const spell = (letter) =>
    ({ " ": "␣", "\n": "\\n", "\t": "\\t", "\r": "\\r" })[letter] ??
    `\\u${letter.codePointAt(0).toString(16).padStart(4, "0")}`;
  return special([...letters].map(spell).join(""));
}

export function value(content) {
  if (content === undefined) return special("not sent");
  if (content === null) return special("NULL");
  if (content === "") return special("empty");
  if (typeof content === "string") {
    return content.split(UNSEEN).map((part, at) => (at % 2 === 1 ? spelled(part) : part));
  }
  if (typeof content !== "object" || content instanceof Digits) return String(content);
  if ("hex" in content) return special(`0x${content.hex}`);
  return special(`${size(content.bytes)}, SHA-256 ${content.sha256.slice(0, 16)}…`);
}

export function key(row) {
  const parts = Object.entries(row ?? {}).map(([column, content], at) => [
    at > 0 && ", ",
    `${column} = `,
    value(content),
  ]);
  return h("span", { class: "value" }, parts);
}

function own(row, column) {
  return row && Object.hasOwn(row, column) ? row[column] : undefined;
}

/** The columns that both rows have, and with other values. */
export function differences(one, other) {
  return Object.keys(one ?? {}).filter(
    (column) =>
      own(other, column) !== undefined && JSON.stringify(one[column]) !== JSON.stringify(other[column]),
  );
}

/** Each of `sides` is a title, a row or null, and whether that is the one that stands. */
export function sideBySide(sides, differing) {
  const columns = [...new Set(sides.flatMap(([, row]) => Object.keys(row ?? {})))];
  const line = (column) =>
    h(
      "tr",
      { class: differing.includes(column) && "differs" },
      h("th", { scope: "row" }, column, differing.includes(column) && h("span", { title: "differs" }, " ≠")),
      sides.map(([, row, hasWon]) =>
        h("td", { class: hasWon ? "value won" : "value" }, row ? value(own(row, column)) : special("no row")),
      ),
    );
  const titles = ["Column", ...sides.map(([title, , hasWon]) => (hasWon ? `${title} ✓ won` : title))].map(
    (title) => h("th", { scope: "col" }, title),
  );
  return h(
    "div",
    { class: "scrolls" },
    h("table", { class: "sides" }, h("thead", {}, h("tr", {}, titles)), h("tbody", {}, columns.map(line))),
  );
}

export function conflictSides(conflict) {
  if (!conflict?.table) return null;
  const { winner, merged, operation } = conflict;
  const sides = [
    operation !== "insert" && ["Expected on the target", conflict.expected],
    ["Found on the target", conflict.found, winner === "target" && !merged],
    operation !== "delete" && [
      winner ? "The change" : "To be written",
      conflict.new,
      winner === "change" && !merged,
    ],
    merged && ["Written", merged, true],
  ];
  return sideBySide(sides.filter(Boolean), differences(conflict.expected ?? conflict.new, conflict.found));
}
