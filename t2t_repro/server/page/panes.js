// The text and its translation, in which each sentence can be corrected.

import { correct, correctionOf, keysOf } from "./corrections.js";
import * as details from "./details.js";
import { byId, element, recall, remember, warning } from "./dom.js";
import { direction } from "./languages.js";
import { ask, shownBy, signals } from "./server.js";

const TYPING_PAUSE = 300; // milliseconds
const NOTHING = { text: "", sentences: [] };

const source = byId("source");
const target = byId("target");
const nextSignal = signals();
let [limit, timer, swapped, isRemembered] = [0, 0, null, false];

source.value = recall("text", source.value);

export function start(settings) {
  [limit, isRemembered] = [settings.charLimit, settings.suggestions];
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

// For a swap of the languages. A swap back gives the user's own text again.
export function takeTranslation() {
  const own = source.value;
  if (swapped?.taken === own) source.value = swapped.own;
  else if (target.ariaBusy !== "true" && shownText()) source.value = shownText();
  swapped = { own, taken: source.value };
}

function translate(signal) {
  const fields = { q: source.value, ...direction() };
  if (!fields.q.trim()) return show(NOTHING, fields);
  ask("frontend/sentences", fields, signal)
    .then((answer) => show(answer, fields))
    .catch(
      shownBy((message) => {
        // The server now has other models. All that the user has done outlasts a reload.
        if (/^model: | is not supported\. There /.test(message)) location.reload();
        show(NOTHING, fields, `Not translated: ${message}`);
      }),
    );
}

function show({ text, sentences, pivot, hasAttention }, fields, problem = "") {
  details.close();
  const keys = keysOf(`${fields.source},${fields.target}`, sentences.map((own) => own.source));
  const [nodes, edited, caret] = [new DocumentFragment(), document.activeElement.key, getSelection().focusOffset];
  let done = 0;
  for (const [number, own] of sentences.entries()) {
    const at = text.indexOf(own.translation, done);
    if (at < 0) continue;
    nodes.append(text.slice(done, at), ...sentence(own, keys[number], { ...fields, sentence: number }, hasAttention));
    done = at + own.translation.length;
  }
  target.replaceChildren(nodes, text.slice(done));
  const again = edited && [...target.children].find((node) => node.key === edited);
  if (again) again.focus();
  if (again?.firstChild) getSelection().collapse(again.firstChild, Math.min(caret, again.firstChild.length));
  target.ariaBusy = false;
  byId("problem").textContent = problem;
  byId("copy").disabled = byId("save").disabled = !text;
  const hint = `${pivot ? `Translated through ${pivot}. ` : ""}Choose a sentence to correct it.`;
  const kept = isRemembered ? " The server keeps corrections, and uses them for everyone." : "";
  byId("hint").textContent = sentences.length ? hint + kept : "";
}

// Its text, and its warnings.
function sentence(usual, key, fields, hasAttention) {
  const node = element("span", { key, className: "sentence", role: "textbox", contentEditable: "plaintext-only" });
  const notes = element("span", { className: "warnings" });

  function keep({ translation, warnings }) {
    notes.replaceChildren(...warnings.map(warning));
    node.classList.toggle("corrected", translation !== usual.translation);
  }

  function change(choice) {
    correct(key, choice.translation === usual.translation ? null : choice);
    keep(choice);
  }

  // As if it were typed, so that it can be undone.
  function take({ translation, warnings }) {
    node.focus();
    getSelection().selectAllChildren(node);
    document.execCommand("insertText", false, translation);
    if (node.textContent !== translation) node.textContent = translation;
    change({ translation, warnings });
    suggest();
  }

  function suggest() {
    const s = node.textContent;
    if (!isRemembered || s === suggested || !s.trim()) return;
    suggested = s;
    ask("suggest", { q: usual.source, s, source: fields.source, target: fields.target }).catch(
      shownBy((message) => (byId("problem").textContent = `The server did not keep the correction: ${message}`)),
    );
  }

  const open = () => details.open({ node, source: usual.source, fields, hasAttention, take });
  const shown = correctionOf(key) ?? usual;
  let suggested = usual.translation;
  node.textContent = shown.translation;
  keep(shown);
  node.ariaLabel = `Translation of: ${usual.source}`;
  node.onclick = open;
  node.onblur = suggest;
  node.oninput = () => {
    const translation = node.textContent;
    change({ translation, warnings: translation === usual.translation ? usual.warnings : [] });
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
  source.focus();
  source.select();
  document.execCommand("delete"); // which can be undone
  changed();
};
