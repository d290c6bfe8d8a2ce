import { lookAtEach } from "./api.js";
import { h } from "./dom.js";
import { ago, clock, total } from "./format.js";
import { empty, heading, linkTo, listAndDetail, table, trouble } from "./parts.js";
import { conflictSides, key } from "./values.js";

const OUTCOMES = {
  change: "The change won, and what was found lost.",
  target: "The target's row won, and the change lost.",
  both: "Both were merged.",
};

function detail(conflict) {
  const origin = conflict.origin ? ` on ${conflict.origin}` : "";
  return h(
    "div",
    { class: "card stack" },
    h(
      "div",
      { class: "title" },
      h("h3", {}, conflict.table, " ", key(conflict.key)),
      h("small", {}, conflict.kind),
    ),
    h("p", {}, `Resolved by ${conflict.method} in ${conflict.stage}. ${OUTCOMES[conflict.winner] ?? ""}`),
    conflictSides(conflict),
    h(
      "p",
      { class: "muted" },
      `Committed${origin} at ${clock(conflict.commit_time)}, position ${conflict.position}.`,
    ),
  );
}

export async function conflictsView({ status, query }) {
  const applies = status.stages.filter((stage) => stage.kind === "apply");
  const { answers, failures } = await lookAtEach("conflicts", applies);
  const conflicts = answers.flatMap((answer) => answer.conflicts);
  const all = total(answers, (answer) => answer.total);
  if (conflicts.length === 0) {
    const what =
      "When a rule settles a change that meets an unexpected row, the losing values are kept here.";
    return [
      heading("Conflicts"),
      failures.length > 0 ? failures.map(trouble) : empty("No resolved conflicts", h("p", {}, what)),
    ];
  }
  const idOf = (conflict) => `${conflict.stage} ${conflict.time} ${JSON.stringify(conflict.key)}`;
  conflicts.sort((a, b) => b.time.localeCompare(a.time));
  const chosen = conflicts.find((conflict) => idOf(conflict) === query.id) ?? conflicts[0];
  const rows = conflicts.map((conflict) => {
    const link = h(
      "a",
      { href: linkTo("conflicts", { id: idOf(conflict) }) },
      conflict.table,
      " ",
      key(conflict.key),
    );
    const cells = [link, conflict.method, ago(conflict.time, status.time)];
    return { key: idOf(conflict), isChosen: conflict === chosen, cells };
  });
  const more = all > conflicts.length && h("small", {}, ` the newest ${conflicts.length} of ${all}`);
  return [
    heading(["Conflicts", more]),
    failures.map(trouble),
    listAndDetail(table(["Row", "Resolved by", "When"], rows), detail(chosen)),
  ];
}
