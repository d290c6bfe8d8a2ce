// One lane for each trail: where it comes from, and where each of its readers takes it.
import { pauseOrResume } from "./actions.js";
import { h } from "./dom.js";
import { ago, counted, duration, number, size } from "./format.js";
import { badge, meter, toneOf } from "./parts.js";

const KINDS = {
  postgresql: "PostgreSQL",
  mysql: "MySQL / MariaDB",
  sqlite: "SQLite",
  kafka: "Kafka",
  host: "Tandem",
};

/** A stage that waits for an answer still counts as running. */
function conditionOf(stage) {
  if (stage.state !== "running") return stage.state;
  return (stage.error && "stalled") || (stage.late && "late") || "running";
}

function end(place) {
  const kind = KINDS[place.engine ?? place.kind] ?? place.kind;
  return h(
    "div",
    { class: "end", title: place.address },
    h("b", {}, place.name),
    h("small", {}, kind),
    place.address &&
      h("small", { class: "address" }, place.address.replace(/^sqlite:.*\/|^\w+:\/\/([^/]*@)?/, "")),
  );
}

function retained(label, bytes, limit) {
  return bytes !== undefined && meter(label, bytes / limit, `${size(bytes)} of ${size(limit)}`);
}

function flowFacts(stage) {
  const { copy } = stage;
  const lag = stage.lag_seconds === undefined ? "unknown" : duration(stage.lag_seconds);
  return [
    h("p", {}, "lag ", h("b", {}, lag), stage.position && h("small", {}, ` at ${stage.position}`)),
    stage.parked > 0 && h("p", { class: "warn" }, `${counted(stage.parked, "transaction")} parked`),
    copy &&
      meter(
        `copy ${Math.floor(100 * copy.fraction_done)}%`,
        copy.fraction_done,
        `${copy.tables_done} of ${counted(copy.tables, "table")}, ${counted(copy.rows, "row")}`,
        false,
      ),
    retained("trail", stage.trail_bytes, stage.trail_limit_bytes),
    retained("source log", stage.source_log_bytes, stage.source_log_limit_bytes),
  ];
}

function validationFacts(stage, now) {
  const verified = stage.verified_as_of;
  return [
    h(
      "p",
      {},
      verified
        ? [stage.sweeps === undefined ? "changes checked " : "verified ", h("b", {}, ago(verified.time, now))]
        : "not verified yet",
    ),
    stage.different > 0 && h("p", { class: "bad" }, `${counted(stage.different, "row")} wrong`),
    stage.sweep_coverage !== undefined &&
      meter("sweep", stage.sweep_coverage, `${number(stage.checked)} rows checked`, false),
  ];
}

function stageCard(stage, now) {
  const condition = conditionOf(stage);
  return h(
    "article",
    { class: `card stage ${toneOf(condition)}`, "aria-label": stage.name, "data-key": stage.name },
    h(
      "div",
      { class: "title" },
      h("h3", {}, stage.name, stage.name !== stage.kind && h("small", {}, ` ${stage.kind}`)),
      badge(condition),
    ),
    stage.waiting_for && h("p", {}, `waiting for ${stage.waiting_for}`),
    stage.kind === "validate" ? validationFacts(stage, now) : flowFacts(stage),
    pauseOrResume(stage, "small"),
  );
}

function wire(stage) {
  const isLive = ["running", "copying", "late"].includes(conditionOf(stage));
  return h("div", { class: `wire ${isLive ? "live" : "dead"}`, "aria-hidden": "true" });
}

export function topology({ stages, time }) {
  const validationsOf = (name) => stages.filter((stage) => stage.kind === "validate" && stage.apply === name);
  const branch = (stage) =>
    h(
      "div",
      { class: "branch" },
      wire(stage),
      stageCard(stage, time),
      wire(stage),
      end(stage.to),
      validationsOf(stage.name).map((validation) =>
        h("div", { class: "watcher" }, stageCard(validation, time)),
      ),
    );
  const lane = (stage, rest) =>
    h("div", { class: "lane" }, end(stage.from), wire(stage), stageCard(stage, time), rest);
  const readersOf = (trail) => stages.filter(({ from }) => from.kind === "trail" && from.name === trail.name);
  return h(
    "div",
    { class: "topology" },
    stages
      .filter((stage) => stage.to.kind === "trail")
      .map((trail) => lane(trail, h("div", { class: "branches" }, readersOf(trail).map(branch)))),
    validationsOf(undefined).map((stage) =>
      lane(stage, h("div", { class: "branch short" }, wire(stage), end(stage.to))),
    ),
  );
}
