// The chosen sentence: its alternatives, and its attention.

import { byId, element, warning } from "./dom.js";
import { ask, shownBy, signals } from "./server.js";

const dialog = byId("attention");
const nextSignal = signals();
let [chosen, signal] = [null, null];

const complain = (message) => (byId("details-problem").textContent = message);

export function open(sentence) {
  if (chosen?.node === sentence.node) return;
  close();
  chosen = sentence;
  chosen.node.classList.add("chosen");
  byId("details").hidden = false;
  byId("attend").hidden = !chosen.hasAttention;
  byId("chosen-source").textContent = chosen.source;
  byId("alternatives").replaceChildren(element("li", {}, "Searching…"));
  ask("frontend/alternatives", chosen.fields, signal)
    .then(list)
    .catch(shownBy((message) => (byId("alternatives").replaceChildren(), complain(`No alternatives: ${message}`))));
}

export function close() {
  chosen?.node.classList.remove("chosen");
  [chosen, signal] = [null, nextSignal()];
  byId("details").hidden = true;
  byId("attend").ariaDisabled = false;
  complain("");
}

function leave() {
  chosen?.node.focus();
  close();
}

function list(choices) {
  const { lang, dir } = byId("target");
  const item = (choice) => {
    const onclick = () => (chosen.take(choice), leave());
    return element("li", {}, element("button", { lang, dir, onclick }, choice.translation), ...choice.warnings.map(warning));
  };
  const others = choices.filter((choice) => choice.translation !== chosen.node.textContent);
  const none = element("li", {}, "The model has no other translation.");
  byId("alternatives").replaceChildren(...(others.length ? others.map(item) : [none]));
  chosen.node.scrollIntoView({ block: "nearest" });
}

// The button is not disabled meanwhile, since it would lose the focus that the dialog comes back to.
function attend() {
  if (byId("attend").ariaDisabled === "true") return;
  byId("attend").ariaDisabled = true;
  ask("frontend/attention", { ...chosen.fields, translation: chosen.node.textContent }, signal)
    .then(({ page }) => {
      dialog.showModal(); // first, or a frame that is made while hidden may stay blank
      dialog.querySelector("iframe")?.remove();
      dialog.append(element("iframe", { title: "The model's attention", sandbox: "allow-scripts", srcdoc: page }));
    })
    .catch(shownBy((message) => complain(`No picture: ${message}`)))
    .finally(() => (byId("attend").ariaDisabled = false));
}

byId("attend").onclick = attend;
byId("close").onclick = leave;
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape" && !document.querySelector("dialog[open]")) leave();
});
// Keys that are pressed within the frame do not reach this page.
addEventListener("message", ({ source, data }) => {
  if (data === "escape" && source === dialog.querySelector("iframe")?.contentWindow) dialog.close();
});
