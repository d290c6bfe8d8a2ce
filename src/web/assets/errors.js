import { action } from "./actions.js";
import { act, look, lookAtEach } from "./api.js";
import { h } from "./dom.js";
import { ago, clock, counted, size, total } from "./format.js";
import { badge, empty, heading, linkTo, listAndDetail, table, trouble } from "./parts.js";
import { conflictSides, key } from "./values.js";

function retryOutcome({ retried }) {
  const left = retried.filter((entry) => !entry.applied);
  const done = `Applied ${counted(retried.length - left.length, "transaction")}.`;
  if (left.length === 0) return ["good", done];
  return ["warn", `${retried.length > 1 ? `${done} ${left.length} not` : "Not"} applied: ${left[0].reason}`];
}

// A dry run shows all that would be lost, and its digest binds the retry to just that.
function resolving(label, body, effect) {
  const prepare = async () => {
    const { conflicts, digest, retried } = await act("errors/retry", { ...body, dry_run: true });
    if (!digest) throw new Error(`That would not apply it: ${retried[0].reason}`);
    const shown = conflicts.map((conflict) => [
      h("h4", {}, conflict.table, " ", key(conflict.key), `: ${conflict.why}`),
      conflictSides(conflict),
    ]);
    const opening = `Transaction ${body.id} of ${body.stage} has ${counted(conflicts.length, "conflict")}. ${effect}`;
    return { body: { digest }, question: [opening, ...shown.flat().filter(Boolean)] };
  };
  return action(label, { route: "errors/retry", body, prepare, outcome: retryOutcome });
}

function ways({ stage, id }) {
  return [
    action("Retry", { route: "errors/retry", body: { stage, id }, outcome: retryOutcome, style: "primary" }),
    resolving(
      "Overwrite the target",
      { stage, id, resolve: "overwrite" },
      "Its changes replace what was found. What loses is kept among the conflicts.",
    ),
    resolving(
      "Keep the target's row",
      { stage, id, resolve: "discard" },
      "Those changes are left out, and kept among the conflicts. The rest is applied.",
    ),
    action("Delete", {
      route: "errors/delete",
      body: { stage, id },
      question: `The target will never get transaction ${id} of ${stage}, so its rows may stay different from the source's.`,
      outcome: ({ deleted }) => ["good", `Deleted ${counted(deleted.length, "transaction")}.`],
      style: "danger",
    }),
  ];
}

function changeLine(change) {
  const rows = [change.before, change.after].filter(Boolean).map((row, at) => [at > 0 && " → ", key(row)]);
  return h(
    "li",
    {},
    h("b", {}, `${change.operation} ${change.table ?? change.topic ?? change.sequence ?? ""} `),
    rows,
  );
}

async function detail({ stage, id }) {
  let entry;
  try {
    entry = await look("errors/show", { stage, id, limit: 20 });
  } catch (error) {
    return trouble(error);
  }
  const changes = entry.first_changes ?? [];
  const facts = `Committed at ${clock(entry.commit_time)}, position ${entry.position}`;
  return h(
    "div",
    { class: "card stack", "data-key": `${stage} ${id}` },
    h("div", { class: "title" }, h("h3", {}, `Transaction ${id} of ${stage}`), badge(entry.state)),
    h("p", {}, entry.reason),
    entry.state === "stopped" &&
      h("p", { class: "bad" }, "Nothing after it is applied until it is dealt with."),
    conflictSides(entry.conflict),
    h("div", { class: "actions" }, ways(entry)),
    h("p", { class: "muted" }, `${facts}, with ${counted(entry.changes, "change")} in ${size(entry.bytes)}:`),
    h(
      "ul",
      { class: "changes" },
      changes.map(changeLine),
      changes.length < entry.changes && h("li", {}, "…"),
    ),
  );
}

export async function errorsView({ status, query }) {
  const troubled = status.stages.filter((stage) => stage.parked > 0 || stage.stopped_at);
  const { answers, failures } = await lookAtEach("errors", troubled);
  const errors = answers.flatMap((answer) => answer.errors);
  const all = total(answers, (answer) => answer.total);
  if (errors.length === 0) {
    const what = "A transaction that the target will not take waits here, to be retried or given up.";
    return [
      heading("Errors"),
      failures.length > 0 ? failures.map(trouble) : empty("The error queue is empty", h("p", {}, what)),
    ];
  }
  const chosen =
    errors.find(({ stage, id }) => stage === query.stage && String(id) === query.id) ?? errors[0];
  const rows = errors.map((entry) => {
    const { stage, id } = entry;
    const link = h("a", { href: linkTo("errors", { stage, id }) }, `${stage} ${id}`);
    const cells = [link, badge(entry.state), entry.tables.join(", "), ago(entry.commit_time, status.time)];
    return { key: `${stage} ${id}`, isChosen: entry === chosen, cells };
  });
  const retryAll = ({ stage, total: count }) =>
    count > 1 &&
    action(`Retry all ${count} of ${stage}`, {
      route: "errors/retry",
      body: { stage, all: true },
      outcome: retryOutcome,
    });
  const more = all > errors.length && h("small", {}, ` the oldest ${errors.length} of ${all}`);
  return [
    heading(["Errors", more], answers.map(retryAll)),
    failures.map(trouble),
    listAndDetail(table(["Transaction", "State", "Tables", "Committed"], rows), await detail(chosen)),
  ];
}
