// The text and its translation, in which each sentence can be corrected.

import * as details from "./details.js";
import { byId, element, recall, remember, warning } from "./dom.js";
import { direction } from "./languages.js";
import { ask, shownBy, signals } from "./server.js";

const TYPING_PAUSE = 300; // milliseconds
const MAX_CORRECTIONS = 2000;
const NOTHING = { text: "", sentences: [] };

const source = byId("source");
const target = byId("target");
const nextSignal = signals();
// What the user picked or typed, by the pair and the sentence that it translates.
const corrections = new Map(recall("corrections", []));
let [limit, timer] = [0, 0];

source.value = recall("text", source.value);

export function start(charLimit) {
  limit = charLimit;
}

export function changed(pause = 0) {
  remember("text", source.value);
  if (!limit) return;
  const signal = nextSignal();
  details.close();
  clearTimeout(timer);
  byId("count").textContent = `${[...source.value].length.toLocaleString()} / ${limit.toLocaleString()}`;
  target.ariaBusy = byId("copy").disabled = byId("save").disabled = true;
  timer = setTimeout(() => translate(signal), pause);
}

// For a swap of the languages.
export function takeTranslation() {
  if (target.ariaBusy !== "true" && shownText()) source.value = shownText();
}

function translate(signal) {
  const fields = { q: source.value, ...direction() };
  if (!fields.q.trim()) return show(NOTHING, fields);
  ask("frontend/sentences", fields, signal)
    .then((answer) => show(answer, fields))
    .catch(shownBy((message) => show(NOTHING, fields, `Not translated: ${message}`)));
}

function show({ text, sentences, pivot, hasAttention }, fields, problem = "") {
  details.close();
  const [nodes, seen] = [new DocumentFragment(), new Map()];
  let done = 0;
  for (const [number, own] of sentences.entries()) {
    const at = text.indexOf(own.translation, done);
    if (at < 0) continue;
    seen.set(own.source, (seen.get(own.source) ?? 0) + 1);
    const key = JSON.stringify([fields.source, fields.target, own.source, seen.get(own.source)]);
    nodes.append(text.slice(done, at), ...sentence(own, key, { ...fields, sentence: number }, hasAttention));
    done = at + own.translation.length;
  }
  target.replaceChildren(nodes, text.slice(done));
  target.ariaBusy = false;
  byId("problem").textContent = problem;
  byId("copy").disabled = byId("save").disabled = !text;
  const hint = `${pivot ? `Translated through ${pivot}. ` : ""}Choose a sentence to correct it.`;
  byId("hint").textContent = sentences.length ? hint : "";
}

// Its text, and its warnings.
function sentence(usual, key, fields, hasAttention) {
  const node = element("span", { className: "sentence", role: "textbox", contentEditable: "plaintext-only" });
  const notes = element("span", { className: "warnings" });

  function keep({ translation, warnings }) {
    notes.replaceChildren(...warnings.map(warning));
    node.classList.toggle("corrected", translation !== usual.translation);
  }

  function correct(choice) {
    corrections.delete(key);
    if (choice.translation !== usual.translation) corrections.set(key, choice);
    remember("corrections", [...corrections].slice(-MAX_CORRECTIONS));
    keep(choice);
  }

  function take({ translation, warnings }) {
    node.textContent = translation;
    correct({ translation, warnings });
  }

  const open = () => details.open({ node, source: usual.source, fields, hasAttention, take });
  const shown = corrections.get(key) ?? usual;
  node.textContent = shown.translation;
  keep(shown);
  node.ariaLabel = `Translation of: ${usual.source}`;
  node.onclick = open;
  node.oninput = () => {
    const translation = node.textContent;
    correct({ translation, warnings: translation === usual.translation ? usual.warnings : [] });
  };
  node.onkeydown = (event) => {
    if (event.key !== "Enter" || event.isComposing) return;
    event.preventDefault();
    open();
    byId("details").focus();
  };
  return [node, notes];
}

function shownText() {
  const nodes = [...target.childNodes].filter((node) => node.className !== "warnings");
  return nodes.map((node) => node.textContent).join("");
}

async function copy() {
  if (navigator.clipboard) {
    await navigator.clipboard.writeText(shownText());
  } else {
    // Plain HTTP from another machine has only the older way.
    const fill = (event) => {
      event.clipboardData.setData("text/plain", shownText());
      event.preventDefault();
    };
    document.addEventListener("copy", fill, { once: true });
    document.execCommand("copy");
  }
  byId("copy").textContent = "Copied";
  setTimeout(() => (byId("copy").textContent = "Copy"), 1500);
}

function save() {
  const href = URL.createObjectURL(new Blob([shownText()], { type: "text/plain;charset=utf-8" }));
  element("a", { href, download: `translation_${direction().target}.txt` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}

source.oninput = () => changed(TYPING_PAUSE);
byId("copy").onclick = copy;
byId("save").onclick = save;
byId("clear").onclick = () => {
  source.value = "";
  corrections.clear();
  remember("corrections", []);
  source.focus();
  changed();
};
