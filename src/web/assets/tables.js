import { action } from "./actions.js";
import { look } from "./api.js";
import { h } from "./dom.js";
import { ago, clock, counted, number } from "./format.js";
import { badge, empty, heading, linkTo, meter, prose, sign, table, trouble } from "./parts.js";

const ORDER = ["different", "unchecked", "parked", "unverified", "sampled", "verified"];
const COUNTS = ["different", "missing", "extra", "undecided", "parked"];

function row(entry, now) {
  const { stage, verified_as_of: verified } = entry;
  const counts = COUNTS.filter((kind) => entry[kind] > 0).map((kind) => `${number(entry[kind])} ${kind}`);
  const found = counts.join(", ") + (entry.has_more ? ` listed, of ${number(entry.wrong)} wrong` : "");
  const detail = verified && [ago(verified.time, now), verified.position && `position ${verified.position}`];
  return {
    key: entry.table,
    cells: [
      h("span", { class: "value" }, entry.table),
      badge(entry.verdict),
      verified ? [clock(verified.time), h("small", {}, ` ${detail.filter(Boolean).join(", ")}`)] : "never",
      [found && h("a", { href: linkTo("findings", { stage, table: entry.table }) }, found), " ", entry.error],
    ],
  };
}

function undecidedIn(comparison) {
  const tables = (comparison.tables ?? []).filter((report) => report.undecided > 0);
  const because = (report) => report.undecided_because ?? "their changes are parked";
  const lines = tables.map((report) =>
    h("p", {}, `${report.table}: ${counted(report.undecided, "row")} undecided, because ${because(report)}.`),
  );
  return lines.length > 0 && h("div", { class: "card notice warn" }, sign("warn"), h("div", {}, lines));
}

function comparing(name, comparison) {
  if (comparison.stage !== name) return null;
  if (comparison.state === "done") return undecidedIn(comparison);
  if (comparison.state === "failed") return trouble({ message: comparison.error, fix: comparison.fix });
  if (comparison.state !== "running") return null;
  const progress = meter("Comparing", comparison.fraction_done, counted(comparison.rows, "row"), false);
  const cancel = action("Cancel", { route: "compare/cancel", outcome: () => ["good", "Cancelled."] });
  return h("div", { class: "card notice" }, progress, cancel);
}

function section(stage, entries, comparison, now, hasButton) {
  const isApply = stage.kind === "apply";
  const compared = stage.apply ?? stage.name;
  const compare = action("Compare now", {
    route: "compare/start",
    body: { stage: compared },
    name: `Compare ${compared} now`,
    style: "primary",
    outcome: () => ["good", "The comparison has begun. It reads every row of both databases."],
  });
  const source = isApply ? `The replica on ${stage.to.name}` : `${stage.from.name} against ${stage.to.name}`;
  const hint =
    "These verdicts come from comparisons. To have all rows checked all the time, add " +
    `\`[validate.watch]\` with \`apply = "${stage.name}"\` to the config.`;
  entries.sort((a, b) => ORDER.indexOf(a.verdict) - ORDER.indexOf(b.verdict));
  return h(
    "section",
    { "data-key": stage.name, class: "stack" },
    heading(
      [source, h("small", {}, ` ${isApply ? "written" : "checked"} by ${stage.name}`)],
      hasButton && compare,
    ),
    isApply && h("p", { class: "muted" }, prose(hint)),
    !isApply &&
      stage.sweeps === undefined &&
      h("p", { class: "muted" }, "Without a sweep, a verdict speaks only of rows that have changed."),
    hasButton && comparing(compared, comparison),
    table(
      ["Table", "Verdict", "Verified as of", "Findings"],
      entries.map((entry) => row(entry, now)),
    ),
  );
}

export async function tablesView({ status, tables }) {
  if (tables.length === 0) {
    const why = "They are listed once an apply or a validation of this host has taken them up.";
    return [heading("Tables"), empty("No tables yet", h("p", {}, why))];
  }
  const comparison = await look("compare");
  return status.stages.map((stage) => {
    const entries = tables.filter((entry) => entry.stage === stage.name);
    // An apply's comparison is shown once: under its validation, until it has tables of its own.
    const hasButton = !stage.apply || !tables.some((entry) => entry.stage === stage.apply);
    return entries.length > 0 && section(stage, entries, comparison, status.time, hasButton);
  });
}
