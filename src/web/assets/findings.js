import { action } from "./actions.js";
import { look } from "./api.js";
import { h } from "./dom.js";
import { ago, counted, total } from "./format.js";
import { badge, empty, heading, linkTo, listAndDetail, table, trouble } from "./parts.js";
import { key, sideBySide } from "./values.js";

const MOST_LISTED = 200;
const MEANINGS = {
  different: "The target's row is not like the source's.",
  missing: "The target lacks this row.",
  extra: "The source has no such row.",
  undecided: "It kept changing, so it could not be judged. It is looked at again.",
  parked: "A change to it waits in the error queue.",
  unchecked: "The table cannot be checked.",
};

function isFault(finding) {
  return ["different", "missing", "extra"].includes(finding.verdict);
}

function outcomeOf(report, stage) {
  if (report.error) return ["bad", `${report.table} ${report.error}`];
  const left = report.different + report.missing + report.extra - report.repaired + report.undecided;
  if (left > 0)
    return ["warn", `Repaired ${counted(report.repaired, "row")}; ${left} could not be settled now.`];
  const next = stage.kind === "validate" ? ` ${stage.name} confirms that in its next round.` : "";
  return [
    "good",
    (report.repaired > 0 ? `Repaired ${counted(report.repaired, "row")}.` : "It is right by now.") + next,
  ];
}

function repairs(finding, fellows, { status, tables }) {
  const stage = status.stages.find(({ name }) => name === finding.stage);
  const apply = status.stages.find(({ name }) => name === stage.name && stage.kind === "apply");
  const source = (apply ? status.stages.find(({ name }) => name === apply.from.name) : stage).from.name;
  const body = { stage: stage.name, table: finding.table, authority: source };
  const question = (rows) =>
    `This takes ${source} to be right, and makes ${rows} of ${finding.table} on ${stage.to.name} like it. ` +
    `What only ${stage.to.name} has is overwritten or deleted.`;
  const common = { route: "findings/repair", outcome: (report) => outcomeOf(report, stage) };
  const count = total(fellows, (fellow) => fellow.rows ?? 1);
  const hasMore = tables.some(
    (entry) => entry.stage === stage.name && entry.table === finding.table && entry.has_more,
  );
  return [
    action("Repair this row", {
      ...common,
      body: { ...body, ids: [finding.id] },
      question: question("this row"),
      style: "primary",
    }),
    fellows.length > 1 &&
      action(`Repair ${hasMore ? "these" : "all"} ${counted(count, "row")} of the table`, {
        ...common,
        body,
        question: question(counted(count, "row")),
      }),
  ];
}

// Reading a row can take a scan of its table, so it is not read again at each refresh.
let lastRead = { about: null };

function readRow(finding) {
  const about = { stage: finding.stage, table: finding.table, id: finding.id };
  const text = JSON.stringify([about, finding.verdict, finding.columns, finding.since]);
  if (lastRead.about !== text) lastRead = { about: text, row: look("findings/show", about) };
  return lastRead.row;
}

window.addEventListener("refresh", () => (lastRead = { about: null }));
window.addEventListener("hashchange", () => (lastRead = { about: null }));

async function valuesOf(finding) {
  try {
    const row = await readRow(finding);
    const isEqual = Boolean(row.source) === Boolean(row.target) && row.columns.length === 0 && !finding.rows;
    return [
      isEqual && h("p", { class: "good" }, "Both sides agree on this row now."),
      (row.source || row.target) &&
        sideBySide(
          [
            ["On the source", row.source],
            ["On the target", row.target],
          ],
          row.columns,
        ),
    ];
  } catch (error) {
    return trouble(error);
  }
}

async function detail(finding, findings, context) {
  const fellows = findings.filter(({ stage, table }) => stage === finding.stage && table === finding.table);
  return h(
    "div",
    { class: "card stack", "data-key": `${finding.stage} ${finding.table} ${finding.id}` },
    h("div", { class: "title" }, h("h3", {}, finding.table, " ", key(finding.key)), badge(finding.verdict)),
    h("p", {}, MEANINGS[finding.verdict], finding.rows && ` There are ${finding.rows} such rows.`),
    finding.error && h("p", { class: "bad" }, finding.error),
    finding.id && (await valuesOf(finding)),
    isFault(finding) && h("div", { class: "actions" }, repairs(finding, fellows.filter(isFault), context)),
  );
}

export async function findingsView(context) {
  const { status, tables, query } = context;
  const { findings } = await look("findings", { all: true });
  if (findings.length === 0) {
    const hasLooked = tables.some((entry) => entry.verdict === "verified");
    const why = hasLooked
      ? "No row is known to be wrong. "
      : "That proves nothing yet, since no table has been verified. ";
    const link = h(
      "a",
      { href: linkTo("tables") },
      hasLooked ? "See when each table was verified" : "See the tables",
    );
    return [heading("Findings"), empty("No findings", h("p", {}, why, link))];
  }
  findings.sort((a, b) => isFault(b) - isFault(a));
  const inTable = findings.filter(({ stage, table }) => stage === query.stage && table === query.table);
  const chosen = inTable.find(({ id }) => id === query.id) ?? inTable[0] ?? findings[0];
  const rows = findings.slice(0, MOST_LISTED).map((finding) => {
    const { stage, table, id = "" } = finding;
    const link = h("a", { href: linkTo("findings", { stage, table, id }) }, table, " ", key(finding.key));
    const cells = [link, badge(finding.verdict), finding.since && ago(finding.since, status.time)];
    return { key: `${stage} ${table} ${id}`, isChosen: finding === chosen, cells };
  });
  const more =
    findings.length > MOST_LISTED && h("small", {}, ` the first ${MOST_LISTED} of ${findings.length}`);
  return [
    heading(["Findings", more]),
    listAndDetail(table(["Row", "Verdict", "Found"], rows), await detail(chosen, findings, context)),
  ];
}
