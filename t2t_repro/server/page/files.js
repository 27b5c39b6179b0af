// A row for each file, which stays until the user removes it.

import { byId, element, recall, remember, sentenceCase } from "./dom.js";
import { direction } from "./languages.js";
import { ask, pause, Refusal, shownBy } from "./server.js";

const WORKING_PAUSE = 500; // milliseconds between two questions about a file
const READY_PAUSE = 15_000;

const files = new Set();
let settings = null;

const save = () => remember("files", [...files]);

export function start(given) {
  settings = given;
  byId("file").accept = settings.supportedFilesFormat.join(",");
  for (const file of recall("files", [])) {
    const failure = file.failure || (file.token ? "" : "The page was reloaded during the upload. Choose the file again.");
    follow({ ...file, failure });
  }
}

function faultOf({ name, size }) {
  const formats = settings.supportedFilesFormat;
  if (!formats.some((suffix) => name.toLowerCase().endsWith(suffix))) {
    return `This kind of file cannot be translated. These can: ${formats.join(" ")}`;
  }
  if (size > settings.fileLimit) return `The file is over the limit of ${Math.round(settings.fileLimit / 1e6)} MB. Split it.`;
  return size ? "" : "The file is empty.";
}

function upload(content) {
  const fields = { file: content, ...direction() };
  const file = { name: content.name, pair: `${fields.source} → ${fields.target}`, failure: faultOf(content) };
  follow(file, fields).scrollIntoView({ block: "nearest" });
}

// Gives the file a row, and keeps that up to date.
function follow(file, fields) {
  const controller = new AbortController();
  const row = fileRow(file, () => {
    controller.abort();
    if (file.token) fetch(`frontend/files/${file.token}/remove`, { method: "POST" }).catch(() => {});
    files.delete(file);
    save();
    byId("upload").focus();
  });
  const update = (state) => {
    Object.assign(file, state);
    save();
    row.show();
  };
  const failed = shownBy((failure) => update({ failure }));
  row.link.onclick = () => void question(file, controller.signal).catch(failed); // a dead link says so
  files.add(file);
  byId("files").append(row.node);
  update({});
  watch(file, fields, update, controller.signal).catch(failed);
  return row.node;
}

function question(file, signal) {
  return ask(`frontend/files/${file.token}`, null, signal).catch((error) => {
    if (error.status !== 404) throw error;
    const what = file.link ? "The translation has expired" : "The translation was stopped";
    throw new Refusal(`${what}, or the server was restarted. Choose the file again.`);
  });
}

async function watch(file, fields, update, signal) {
  if (fields && !file.failure) {
    const content = await fields.file.arrayBuffer().catch(() => {
      throw new Refusal("The file cannot be read.");
    });
    update(await ask("frontend/files", { ...fields, file: new File([content], file.name) }, signal));
  }
  while (!file.failure) {
    const state = await question(file, signal);
    update({ ...state, until: state.link && (file.until ?? Date.now() + 1000 * state.seconds) });
    await pause(state.link ? Math.min(READY_PAUSE, 1000 * state.seconds + 100) : WORKING_PAUSE);
  }
}

// Its parts are made once, so that a change is announced and nothing loses the focus.
function fileRow(file, remove) {
  const state = element("span", { className: "state", role: "status" });
  const problem = element("span", { className: "problem", role: "alert" });
  const bar = element("progress", { ariaLabel: `Translating ${file.name}` });
  const link = element("a", { download: "", ariaLabel: `Download the translation of ${file.name}` }, "Download");
  const button = element("button", { type: "button", onclick: () => (node.remove(), remove()) });
  const doubts = element("details", {});
  const title = element("strong", { dir: "auto" }, file.name);
  const node = element("li", {}, title, element("small", {}, file.pair), bar, state, problem, link, button, doubts);
  const write = (part, text) => part.textContent === text || (part.textContent = text);

  function show() {
    const isReady = Boolean(file.link && !file.failure);
    const isWorking = !file.link && !file.failure;
    const until = new Date(file.until).toLocaleTimeString([], { timeStyle: "short" });
    write(state, isReady ? `Ready until ${until}` : isWorking ? (file.token ? "Translating…" : "Uploading…") : "");
    const failure = file.failure.replace(/, or name its encoding.*/, "."); // the page has no such field
    write(problem, !failure || failure.startsWith(file.name) ? failure : sentenceCase(failure));
    write(button, isWorking ? "Cancel" : "Remove");
    if (file.total) Object.assign(bar, { max: file.total, value: file.done });
    if (isReady) link.href = file.link;
    [bar.hidden, link.hidden, doubts.hidden] = [!isWorking, !isReady, !file.doubtCount];
    if (file.doubtCount && !doubts.children.length) doubts.append(...doubtList(file));
  }

  return { node, link, show };
}

function doubtList({ doubts, doubtCount }) {
  const shown = doubtCount > doubts.length ? `, of which these are the first ${doubts.length}` : "";
  const summary = `⚠ ${doubtCount.toLocaleString()} ${doubtCount === 1 ? "doubt" : "doubts"}${shown}`;
  const item = ({ line, message }) => element("li", {}, `Line ${line}: ${message}`);
  return [element("summary", {}, summary), element("ul", {}, ...doubts.map(item))];
}

byId("upload").onclick = () => byId("file").click();
byId("file").onchange = ({ target: input }) => {
  if (settings) [...input.files].forEach(upload); // without them, the status says why
  input.value = ""; // so that the same file can be chosen again
};
