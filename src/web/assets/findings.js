import { action } from "./actions.js";
import { look } from "./api.js";
import { h } from "./dom.js";
import { ago, counted, number, total } from "./format.js";
import { badge, empty, heading, linkTo, listAndDetail, table, trouble } from "./parts.js";
import { key, sideBySide } from "./values.js";

const PAGE_ROWS = 100;
const SHORTEST_REREAD_MS = 2000;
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
  if (left > 0) {
    const why =
      report.parked > 0
        ? "a change to it is parked; deal with that under Errors"
        : (report.undecided_because ?? "it changed meanwhile");
    return ["warn", `Repaired ${counted(report.repaired, "row")}; ${left} could not be settled now: ${why}.`];
  }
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
  const question = (...rows) => [
    h(
      "p",
      {},
      `This takes ${source} to be right, and makes `,
      rows,
      ` of ${finding.table} on ${stage.to.name} like it.`,
    ),
    `What only ${stage.to.name} has is overwritten or deleted.`,
  ];
  const common = { route: "findings/repair", outcome: (report) => outcomeOf(report, stage) };
  const count = total(fellows, (fellow) => fellow.rows ?? 1);
  const entry = tables.find((one) => one.stage === stage.name && one.table === finding.table);
  const rest = entry?.has_more ? ` that are listed, out of ${number(entry.wrong)},` : "";
  return [
    action("Repair this row", {
      ...common,
      body: { ...body, ids: [finding.id] },
      question: question("the row ", key(finding.key)),
      style: "primary",
    }),
    fellows.length > 1 &&
      action(`Repair ${rest ? "these" : "all"} ${counted(count, "row")} of the table`, {
        ...common,
        body: { ...body, ids: fellows.map(({ id }) => id) },
        question: question(`the ${counted(count, "row")}${rest}`),
      }),
  ];
}

// Reading a row can take a scan of its table, so that gets a tenth of the time at most.
let lastRead = { about: null };

function readRow(finding) {
  const about = { stage: finding.stage, table: finding.table, id: finding.id };
  const text = JSON.stringify([about, finding.verdict, finding.columns, finding.since]);
  if (lastRead.about === text && Date.now() < lastRead.dueAt) return lastRead.row;
  const start = Date.now();
  const reading = (lastRead = { about: text, dueAt: Infinity });
  reading.row = look("findings/show", about).then(
    (row) => {
      reading.dueAt = start + Math.max(SHORTEST_REREAD_MS, 10 * (Date.now() - start));
      return row;
    },
    (error) => {
      reading.dueAt = 0;
      throw error;
    },
  );
  return reading.row;
}

window.addEventListener("refresh", () => (lastRead = { about: null }));
window.addEventListener("hashchange", () => (lastRead = { about: null }));

async function valuesOf(finding) {
  try {
    const row = await readRow(finding);
    const isEqual = row.source_rows === row.target_rows && row.columns.length === 0;
    const hasDuplicates = row.source_rows > 1 || row.target_rows > 1;
    return [
      isEqual && h("p", { class: "good" }, "Both sides agree on this row now."),
      hasDuplicates &&
        h(
          "p",
          {},
          `The source has ${counted(row.source_rows, "such row")}, and the target ${row.target_rows}.`,
        ),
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

function pager(page, count, wrong) {
  const first = page * PAGE_ROWS;
  const link = (label, to) =>
    h("a", { class: "button small", href: linkTo("findings", { page: to }) }, label);
  const range =
    count > PAGE_ROWS
      ? ` ${number(first + 1)} to ${number(Math.min(first + PAGE_ROWS, count))} of ${number(count)} listed;`
      : "";
  return heading(
    [
      "Findings",
      (range || wrong.rows > count) && h("small", {}, `${range} ${counted(wrong.rows, "row")} wrong`),
    ].filter(Boolean),
    page > 0 && link("Previous", page - 1),
    first + PAGE_ROWS < count && link("Next", page + 1),
  );
}

export async function findingsView(context) {
  const { status, tables, wrong, query } = context;
  const { findings } = await look("findings", { all: true });
  if (findings.length === 0 && wrong.rows > 0) {
    const why = "They were too many to keep. The next pass or comparison lists them.";
    return [heading("Findings"), empty(`${counted(wrong.rows, "row")} wrong`, h("p", {}, why))];
  }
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
  const chosen =
    inTable.find(({ id }) => id === query.id) ??
    inTable[0] ??
    findings[query.page * PAGE_ROWS] ??
    findings[0];
  const page = Math.floor(findings.indexOf(chosen) / PAGE_ROWS);
  const rows = findings.slice(page * PAGE_ROWS, (page + 1) * PAGE_ROWS).map((finding) => {
    const { stage, table, id = "" } = finding;
    const link = h("a", { href: linkTo("findings", { stage, table, id }) }, table, " ", key(finding.key));
    const cells = [link, badge(finding.verdict), finding.since && ago(finding.since, status.time)];
    return { key: `${stage} ${table} ${id}`, isChosen: finding === chosen, cells };
  });
  return [
    pager(page, findings.length, wrong),
    listAndDetail(table(["Row", "Verdict", "Found"], rows), await detail(chosen, findings, context)),
  ];
}
