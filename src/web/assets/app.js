// Keeps the chosen view fresh, and never lets an old picture pass for a current one.
import { hasToken, look, useToken } from "./api.js";
import { conflictsView } from "./conflicts.js";
import { h, show } from "./dom.js";
import { errorsView } from "./errors.js";
import { findingsView } from "./findings.js";
import { clock, total } from "./format.js";
import { overview } from "./overview.js";
import { heading, linkTo, trouble } from "./parts.js";
import { schemaDifferences, schemaView } from "./schema.js";
import { tablesView } from "./tables.js";

const REFRESH_MS = 2000;
const STATUS_PATIENCE_MS = 5000;
const THEME_KEY = "tandem-theme";
const VIEWS = new Map([
  ["", { title: "Overview", render: overview }],
  ["tables", { title: "Tables", render: tablesView }],
  [
    "findings",
    {
      title: "Findings",
      render: findingsView,
      count: ({ wrong }) => wrong.rows,
    },
  ],
  [
    "schema",
    { title: "Schema", render: schemaView, count: ({ schemas }) => schemaDifferences(schemas, ["fault"]) },
  ],
  [
    "errors",
    {
      title: "Errors",
      render: errorsView,
      count: ({ status }) =>
        total(status.stages, (stage) => (stage.parked ?? 0) + (stage.stopped_at ? 1 : 0)),
    },
  ],
  ["conflicts", { title: "Conflicts", render: conflictsView }],
]);

const main = document.querySelector("main");
const outage = document.getElementById("outage");
let lastHeard;
let timer;
let latestRefresh = 0;
// The view that is being read. One that waits for a database is not asked again meanwhile.
let rendering = null;
let hasOpenedItem = false;
let hadFocus = false;

function place() {
  const [name, search] = location.hash.replace(/^#\/?/, "").split("?");
  return { name: VIEWS.has(name) ? name : "", query: Object.fromEntries(new URLSearchParams(search)) };
}

function showNavigation(context) {
  const links = [...VIEWS].map(([name, view]) => {
    const count = view.count?.(context);
    const attributes = { href: linkTo(name), "aria-current": name === place().name && "page" };
    return h("a", attributes, view.title, count > 0 && [" ", h("span", { class: "count" }, String(count))]);
  });
  show(document.querySelector("nav"), links);
}

async function showView(context) {
  const { name, query } = place();
  const view = VIEWS.get(name);
  if (main.firstElementChild?.dataset.key !== name)
    show(main, h("div", { "data-key": name }, heading(view.title)));
  if (rendering) return;
  const own = (rendering = {});
  const content = await Promise.resolve({ ...context, query })
    .then(view.render)
    .catch((error) => [heading(view.title), trouble(error)]);
  if (rendering !== own) return;
  rendering = null;
  show(main, h("div", { "data-key": name, class: "stack" }, content));
  placeFocus();
}

// An item that was just opened gets the focus, which also brings it on screen. So does whatever follows a button that has gone.
function placeFocus() {
  const detail = main.querySelector(".split > section");

  if (hasOpenedItem && detail) {
    detail.focus({ preventScroll: true });
    detail.scrollIntoView({ block: "nearest" });
  } else if (document.activeElement === document.body && hadFocus) {
    (detail ?? main).focus({ preventScroll: true });
  }
  hasOpenedItem = false;
}

function askForToken() {
  const input = h("input", { type: "password", id: "token", required: true, pattern: "\\s*[!-~]+\\s*" });
  const form = h(
    "form",
    { class: "card stack sign-in" },
    h("h2", {}, "Sign in"),
    hasToken() && h("p", { class: "bad", role: "alert" }, "That token is wrong."),
    h("label", { for: "token" }, "The token: that of [web], or the file web-token in the state folder"),
    input,
    h("button", { class: "primary" }, "Sign in"),
  );
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    useToken(input.value.trim());
    refresh();
  });
  rendering = null;
  main.replaceChildren(form);
  input.focus();
}

function showOutage(error) {
  const what = error?.status ? `Tandem cannot tell its status: ${error.message}.` : "Tandem does not answer.";
  const age = lastHeard ? ` What you see is from ${clock(lastHeard)}.` : "";
  outage.textContent = `${what}${age} See whether it runs with "tandem status".`;
  outage.hidden = !error;
  main.classList.toggle("stale", Boolean(error));
  if (error) document.title = "✕ No answer · Tandem";
}

// The link that Tandem prints has it after the #, which no request carries.
function takeTokenFromLink() {
  if (!location.hash.startsWith("#token=")) return;
  useToken(location.hash.slice("#token=".length));
  history.replaceState(null, "", "#/");
}

async function refresh() {
  clearTimeout(timer);
  takeTokenFromLink();
  const own = ++latestRefresh;
  try {
    const [status, verdicts] = await Promise.all(
      ["status", "tables"].map((path) => look(path, {}, STATUS_PATIENCE_MS)),
    );
    if (own !== latestRefresh) return;
    lastHeard = Date.now();
    showOutage(null);
    document.title = `${status.healthy ? "" : "⚠ "}${VIEWS.get(place().name).title} · Tandem`;
    showNavigation({ status, ...verdicts });
    showView({ status, ...verdicts });
  } catch (error) {
    if (own !== latestRefresh) return;
    showOutage(error.status === 401 ? null : error);
    if (error.status === 401) return askForToken();
  }
  timer = setTimeout(refresh, REFRESH_MS);
}

function setUpTheme() {
  const button = document.getElementById("theme");
  const system = matchMedia("(prefers-color-scheme: dark)");
  const isDark = () => (localStorage.getItem(THEME_KEY) ?? (system.matches ? "dark" : "light")) === "dark";
  const apply = () => {
    document.documentElement.dataset.theme = isDark() ? "dark" : "light";
    button.textContent = isDark() ? "Light theme" : "Dark theme";
  };
  button.addEventListener("click", () => {
    localStorage.setItem(THEME_KEY, isDark() ? "light" : "dark");
    apply();
  });
  system.addEventListener("change", apply);
  apply();
}

// The detail on screen is of the previous item until the next has been read, so it must go at once.
window.addEventListener("hashchange", () => {
  hasOpenedItem = "id" in place().query;
  const detail = main.querySelector(".split > section");
  if (detail) show(detail, h("p", { class: "card muted", "data-key": "loading" }, "Loading…"));
});
main.addEventListener("focusin", () => (hadFocus = true));
for (const event of ["hashchange", "refresh"]) {
  window.addEventListener(event, () => {
    rendering = null;
    refresh();
  });
}
document.getElementById("skip").addEventListener("click", () => main.focus());
setUpTheme();
refresh();
