// Where the definitions differ, and what the last cutover or rehearsal said.
import { h } from "./dom.js";
import { ago, counted, duration } from "./format.js";
import { badge, empty, heading, linkTo, prose, sign, table, trouble } from "./parts.js";

const MOST_LISTED = 200;

/** Each once, though a validation and a comparison may both have found it. */
export function schemaDifferences(schemas, severities) {
  const all = schemas.flatMap(({ replica, differences }) =>
    differences
      .filter(({ severity }) => severities.includes(severity))
      .map(({ object }) => `${replica} ${object}`),
  );
  return new Set(all).size;
}

function lines({ name, source, target }) {
  const line = (side, text) =>
    text !== null && h("p", { class: "value" }, h("b", {}, `${side} ${name}: `), text);
  return [line("source", source), line("target", target)];
}

function section(schema) {
  const { stage, differences } = schema;
  const rows = differences.slice(0, MOST_LISTED).map(({ object, verdict, severity, attributes }) => ({
    key: object,
    cells: [
      h("span", { class: "value" }, object),
      severity === "fault" ? badge(verdict) : [badge(severity), ` ${verdict}`],
      (severity !== "harmless" || verdict === "different") && attributes.map(lines),
    ],
  }));
  const shown =
    differences.length > MOST_LISTED ? `, the first ${MOST_LISTED} of ${differences.length} differences` : "";
  const remedy =
    `\`tandem compare --stage ${stage} --schema-only --repair\` shows the statements that repair them, and asks. ` +
    "`--accept NAME` lets one stand.";
  return h(
    "section",
    { "data-key": stage, class: "stack" },
    heading([stage, h("small", {}, ` ${counted(schema.objects, "object")}${shown}`)]),
    schema.error && trouble({ message: `The schemas ${schema.error}` }),
    schema.undecided_because &&
      h("p", { class: "warn" }, `Some are undecided because ${schema.undecided_because}.`),
    rows.length === 0 && !schema.error && h("p", { class: "good" }, "The schemas are equal."),
    schemaDifferences([schema], ["fault", "blocks cutover"]) > 0 && h("p", { class: "muted" }, prose(remedy)),
    rows.length > 0 && table(["Object", "Verdict", "Difference"], rows),
  );
}

export function schemaView({ schemas }) {
  if (schemas.length > 0) return [heading("Schema"), schemas.map(section)];
  const why = h(
    "p",
    {},
    "A validation compares them, and so does ",
    h("a", { href: linkTo("tables") }, "Compare now"),
    ".",
  );
  return [heading("Schema"), empty("The schemas have not been compared", why)];
}

/** What is known now outweighs an earlier verdict. */
export function cutoverCard(stage, { status, wrong, schemas }) {
  const { cutover } = stage;
  const isRehearsal = "prepared" in cutover;
  const own = schemas.filter(({ replica }) => replica === stage.name);
  const differences = schemaDifferences(own, ["fault", "blocks cutover"]);
  const since = [
    wrong.rows > 0 && `${counted(wrong.rows, "row")} wrong`,
    differences > 0 && counted(differences, "schema difference"),
    stage.parked > 0 && `${counted(stage.parked, "transaction")} parked`,
    stage.error,
  ].filter(Boolean);
  const obstacles = cutover.reasons.length > 0 ? cutover.reasons : since.map((what) => `Since then: ${what}`);
  const when = `The ${isRehearsal ? "rehearsal" : "cutover"} ran ${ago(cutover.time, status.time)}.`;
  let [tone, answer, detail] = [
    "plain",
    "Was safe to switch",
    `${when} That held only while nothing was written.`,
  ];
  if (isRehearsal)
    [tone, answer, detail] = [
      "good",
      "Ready",
      `${when} The cutover should take about ${duration(cutover.estimate_seconds)}.`,
    ];
  if (obstacles.length > 0) [tone, answer, detail] = ["bad", "Not ready", when];
  return h(
    "section",
    { class: `card verdict ${tone}`, "aria-label": `Cutover of ${stage.name}` },
    sign(tone),
    h(
      "div",
      {},
      h("small", {}, `Can ${stage.name} be cut over?`),
      h("h2", {}, answer),
      h("p", {}, detail),
      obstacles.map((obstacle) => h("p", {}, prose(obstacle))),
    ),
  );
}
