const TYPING_PAUSE = 300; // milliseconds
const RETRY_PAUSE = 2000;
const ALTERNATIVES = 4;
const NOTHING = { text: "", sentences: [] };

const byId = (id) => document.getElementById(id);
const source = byId("source");
const target = byId("target");
const state = { pairs: [], settings: null, key: "", timer: 0, chosen: null };
const pair = () => state.pairs[byId("pair").selectedIndex];
const codes = () => ({ source: pair().source.code, target: pair().target.code });
const say = (message) => (byId("status").textContent = message);
const sentenceCase = (text) => text[0].toUpperCase() + text.slice(1);

// Strings become text nodes: nothing from the user or the model is ever parsed as HTML.
function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

// Requests

const requests = {};

// A new request ends the last of its kind, so an old answer never overtakes a new one.
function cancel(kind) {
  requests[kind]?.abort();
  return (requests[kind] = new AbortController()).signal;
}

// The answer, or null. `retry` is called later if the trouble may pass.
async function ask(kind, route, fields, retry) {
  const signal = cancel(kind);
  const options = { signal, ...(fields && post({ ...fields, api_key: state.key })) };
  const response = await fetch(route, options).catch(() => null);
  const answer = await response?.json().catch(() => null);
  if (signal.aborted) return null;
  if (response?.ok && answer) {
    say("");
    return answer;
  }
  if (answer && response.status !== 429) {
    const wantsKey = answer.error.includes("api_key");
    byId("key-form").hidden &&= !wantsKey;
    const aboutKey = state.key ? "The server did not accept that key." : "The server wants a key.";
    say(wantsKey ? aboutKey : `Not translated: ${answer.error}`);
    return null;
  }
  const trouble = response?.status === 429 ? "The server is busy." : "The server does not answer.";
  say(`${trouble} ${retry ? "Trying again…" : "Try again soon."}`);
  if (retry) setTimeout(() => signal.aborted || retry(), RETRY_PAUSE);
  return null;
}

function post(fields) {
  if (!fields.file) {
    const wellFormed = (_, value) => value?.toWellFormed?.() ?? value;
    const headers = { "Content-Type": "application/json" };
    return { method: "POST", headers, body: JSON.stringify(fields, wellFormed) };
  }
  const body = new FormData();
  for (const [name, value] of Object.entries(fields)) body.append(name, value);
  return { method: "POST", body };
}

// The two panes

function changed(pause = 0) {
  if (!state.settings) return;
  cancel("text");
  choose(null);
  clearTimeout(state.timer);
  const { length } = [...source.value];
  byId("count").textContent = `${length.toLocaleString()} / ${state.settings.charLimit.toLocaleString()}`;
  target.ariaBusy = byId("copy").disabled = true;
  state.timer = setTimeout(translate, pause);
}

async function translate() {
  const q = source.value;
  if (!q.trim()) {
    say("");
    return show(NOTHING);
  }
  const asked = ask("text", "frontend/sentences", { q, ...codes() }, translate);
  const { signal } = requests.text;
  const answer = await asked;
  if (answer) show(answer);
  else if (!signal.aborted) show(NOTHING);
}

function show({ text, sentences, pivot }) {
  choose(null);
  target.replaceChildren();
  let done = 0;
  for (const sentence of sentences) {
    const at = text.indexOf(sentence.translation, done);
    if (at < 0) continue;
    const warnings = sentence.warnings.map((message) =>
      element("span", { className: "warning", role: "note", lang: "en" }, `⚠ ${sentenceCase(message)}`),
    );
    target.append(text.slice(done, at), sentenceButton(sentence), ...warnings);
    done = at + sentence.translation.length;
  }
  target.append(text.slice(done));
  target.ariaBusy = false;
  byId("copy").disabled = !text;
  const hint = pivot
    ? `Translated through ${pivot}. Choose a sentence for alternatives.`
    : "Choose a sentence for alternatives and attention.";
  byId("hint").textContent = sentences.length ? hint : "";
}

// A span, because a button would not wrap with the text around it.
function sentenceButton(sentence) {
  const properties = { className: "sentence", role: "button", tabIndex: 0, ariaExpanded: false };
  const node = element("span", properties, sentence.translation);
  node.onclick = () => choose(state.chosen?.node === node ? null : { node, sentence });
  node.onkeydown = (event) => {
    if (event.key !== "Enter" && event.key !== " ") return;
    event.preventDefault();
    choose({ node, sentence });
    byId("details").focus();
  };
  return node;
}

function shownText() {
  const nodes = [...target.childNodes].filter((node) => node.className !== "warning");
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

// One sentence

async function choose(chosen) {
  if (state.chosen) state.chosen.node.ariaExpanded = false;
  state.chosen = chosen;
  byId("details").hidden = !chosen;
  byId("attend").disabled = false;
  cancel("alternatives");
  cancel("attention");
  if (!chosen) return;
  const { node, sentence } = chosen;
  node.ariaExpanded = true;
  byId("chosen-source").textContent = sentence.source;
  byId("alternatives").replaceChildren(element("li", {}, "Searching…"));
  const fields = { q: sentence.source, ...codes(), alternatives: ALTERNATIVES };
  const answer = await ask("alternatives", "translate", fields, () => choose(chosen));
  if (!answer) return state.chosen === chosen && byId("alternatives").replaceChildren();
  const others = [answer.translatedText, ...answer.alternatives].filter((t) => t !== node.textContent);
  const take = (text) => {
    node.textContent = text;
    closeDetails();
  };
  const item = (text) =>
    element("li", {}, element("button", { dir: "auto", lang: target.lang, onclick: () => take(text) }, text));
  const none = element("li", {}, "The model has no other translation.");
  byId("alternatives").replaceChildren(...(others.length ? others.map(item) : [none]));
}

function closeDetails() {
  state.chosen?.node.focus();
  choose(null);
}

async function showAttention() {
  byId("attend").disabled = true;
  const fields = { q: state.chosen.sentence.source, ...codes() };
  const answer = await ask("attention", "frontend/attention", fields);
  byId("attend").disabled = false;
  if (!answer) return;
  byId("attend").focus(); // for the dialog to come back to
  byId("attention").querySelector("iframe").srcdoc = answer.page;
  byId("attention").showModal();
}

// A file

async function translateFile(file) {
  if (!file || !state.settings) return; // without them, the status says why
  const { fileLimit } = state.settings;
  if (file.size > fileLimit) return say(`The file is over the limit of ${Math.round(fileLimit / 1e6)} MB.`);
  const result = Object.assign(byId("file-result"), { hidden: false });
  const working = element("span", {}, `Translating ${file.name}…`);
  result.replaceChildren(working);
  const answer = await ask("file", "translate_file", { file, ...codes() });
  if (!answer) return (result.hidden = working.isConnected);
  const href = `download_file/${answer.translatedFileUrl.split("/").pop()}`; // right behind any proxy
  const doubt = ({ line, message }) => element("li", {}, `⚠ Line ${line}: ${message}`);
  result.replaceChildren(
    element("a", { href, download: "" }, `Download the translation of ${file.name}`),
    element("ul", {}, ...answer.doubts.map(doubt)),
  );
}

// Languages

const reverseOfPair = () =>
  state.pairs.findIndex((other) => other.source === pair().target && other.target === pair().source);

function pairChanged() {
  for (const [side, pane] of Object.entries({ source, target })) {
    byId(`${side}-name`).textContent = pair()[side].name;
    pane.lang = pair()[side].code;
  }
  byId("swap").hidden = reverseOfPair() < 0;
  changed();
}

function swap() {
  if (target.ariaBusy !== "true") source.value = shownText();
  byId("pair").selectedIndex = reverseOfPair();
  pairChanged();
}

async function start() {
  const settings = await ask("start", "frontend/settings", null, start);
  const languages = settings && (await ask("start", "languages", null, start));
  if (!languages) return;
  const named = (code) => languages.find((language) => language.code === code);
  state.settings = settings;
  state.pairs = languages.flatMap((from) => from.targets.map((to) => ({ source: from, target: named(to) })));
  byId("pair").append(...state.pairs.map((p) => new Option(`${p.source.name} → ${p.target.name}`)));
  byId("file").accept = settings.supportedFilesFormat.join(",");
  byId("key-form").hidden = !settings.keyRequired;
  pairChanged();
}

source.oninput = () => changed(TYPING_PAUSE);
byId("pair").onchange = pairChanged;
byId("swap").onclick = swap;
byId("copy").onclick = copy;
byId("attend").onclick = showAttention;
byId("close").onclick = closeDetails;
byId("upload").onclick = () => byId("file").click();
byId("file").onchange = ({ target: input }) => {
  translateFile(input.files[0]);
  input.value = ""; // so that the same file can be chosen again
};
byId("clear").onclick = () => {
  source.value = "";
  source.focus();
  changed();
};
byId("key-form").onsubmit = (event) => {
  event.preventDefault();
  state.key = byId("key").value.trim();
  byId("key-form").hidden = true;
  source.focus();
  changed();
};
document.onkeydown = (event) => {
  if (event.key === "Escape" && !byId("attention").open) closeDetails();
};
start();
