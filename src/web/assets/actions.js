// Buttons that change something: they ask where that cannot be undone, and say what came of it.
import { act } from "./api.js";
import { h, show } from "./dom.js";
import { prose, sign } from "./parts.js";

const TOAST_MS = 8000;
let toastTimer;
const underWay = new Set();

function refresh() {
  window.dispatchEvent(new Event("refresh"));
}

/** Bad news stays until it is dismissed. */
function toast(tone, text) {
  const place = document.getElementById("toast");
  const dismiss = () => show(place, []);
  clearTimeout(toastTimer);
  const button = h("button", { class: "quiet", onclick: dismiss }, "Dismiss");
  show(place, h("div", { class: `card notice ${tone}` }, sign(tone), h("p", {}, prose(text)), button));
  if (tone === "good") toastTimer = setTimeout(dismiss, TOAST_MS);
}

function ask(label, question) {
  const dialog = h(
    "dialog",
    { class: "card", "aria-label": label },
    h("h3", {}, `${label}?`),
    h(
      "div",
      { class: "stack" },
      [question].flat().map((part) => (typeof part === "string" ? h("p", {}, part) : part)),
    ),
    h(
      "div",
      { class: "actions" },
      h("button", { autofocus: true, onclick: () => dialog.close() }, "Cancel"),
      h("button", { class: "danger", onclick: () => dialog.close("yes") }, label),
    ),
  );
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      dialog.remove();
      resolve(dialog.returnValue === "yes");
    });
  });
}

/**
 * `outcome` turns the route's answer into a tone and a sentence. `prepare` finds out first what would happen, and
 * gives the `question` and more of the `body`.
 */
export function action(label, { route, body, question, prepare, outcome, style, name }) {
  const onclick = async () => {
    const order = JSON.stringify([route, body]);
    if (underWay.has(order)) return;
    underWay.add(order);
    try {
      const plan = (await prepare?.()) ?? { question };
      if (!plan.question || (await ask(label, plan.question))) {
        toast("busy", `${name ?? label}…`);
        toast(...outcome(await act(route, { ...body, ...plan.body })));
      }
    } catch (error) {
      toast("bad", [error.message, error.fix].filter(Boolean).join(". Fix: "));
    }
    underWay.delete(order);
    refresh();
  };
  return h("button", { class: style, "aria-label": name, onclick }, label);
}

export function pauseOrResume(stage, style) {
  const body = { stage: stage.name };
  const hasFailed = stage.state === "failed";
  if (hasFailed || (stage.state === "paused" && !stage.reason)) {
    const label = hasFailed ? "Try again" : "Resume";
    const outcome = () => ["good", `${stage.name} ${hasFailed ? "is trying again" : "goes on"}.`];
    return action(label, { route: "resume", body, outcome, style, name: `${label} ${stage.name}` });
  }
  const outcome = () => ["good", `${stage.name} is paused. Changes pile up until it is resumed.`];
  return action("Pause", { route: "pause", body, outcome, style, name: `Pause ${stage.name}` });
}
