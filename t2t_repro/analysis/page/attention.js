"use strict";

const ROW = 22; // pixels for a token in the lines view
const SPAN = matchMedia("(max-width: 600px)").matches ? 80 : 170; // and between its two columns
const MAP_COLOUR = matchMedia("(prefers-color-scheme: dark)").matches ? "#9cc0ff" : "#123f8c";
const SIDES = {
  "encoder": ["Input", "Looks at"],
  "decoder": ["Writing", "Looks at"],
  "encoder-decoder": ["Writing", "Looks at"],
};

const byId = (id) => document.getElementById(id);
const range = (count) => Array.from({ length: count }, (_, index) => index);
const mean = (values) => values.reduce((sum, value) => sum + value, 0) / (values.length || 1);

const data = JSON.parse(byId("data").textContent);
const state = { ...data.start, pointed: [] };
const [, headCount] = data.kinds.decoder.shape;
const colourOf = (head) => data.colours[head % data.colours.length];
const shown = () => data.kinds[state.kind];
const layerCount = () => shown().shape[0];
const isolated = () => (state.pointed.length ? state.pointed : state.pinned);

for (const kind of Object.values(data.kinds)) {
  const text = atob(kind.weights);
  const bytes = new Uint8Array(text.length).map((_, index) => text.charCodeAt(index));
  kind.weights = new DataView(bytes.buffer);
}

function weight(layer, head, query, key) {
  const { shape: [, heads, queries, keys], weights } = shown();
  const index = ((layer * heads + head) * queries + query) * keys + key;
  return weights.getUint16(2 * index, true) / data.levels;
}

const chosenMean = (query, key) => mean(state.heads.map((h) => weight(state.layer, h, query, key)));

// Strings become text nodes: nothing from the sentence is ever parsed as HTML.
function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

function tinted(node, head) {
  node.style.setProperty("--colour", colourOf(head));
  return node;
}

function choose(changes) {
  const isNewKind = changes.kind && changes.kind !== state.kind;
  Object.assign(state, changes, isNewKind && { pinned: [], pointed: [] });
  state.layer = Math.min(state.layer, layerCount() - 1);
  if (isNewKind) layOut();
  if (isNewKind || "layer" in changes || "heads" in changes) paintMap();
  draw();
}

function buildControls() {
  const option = (type, name, value, text, onchange) =>
    element("label", {}, element("input", { type, name, value, onchange }), text);
  const toggle = (head) => range(headCount).filter((h) => state.heads.includes(h) !== (h === head));
  for (const kind of Object.keys(data.kinds)) {
    const title = kind[0].toUpperCase() + kind.slice(1);
    byId("kinds").append(option("radio", "kind", kind, title, () => choose({ kind })));
  }
  for (const layer of range(Math.max(...Object.values(data.kinds).map((kind) => kind.shape[0])))) {
    byId("layers").append(option("radio", "layer", layer, layer + 1, () => choose({ layer })));
  }
  for (const head of range(headCount)) {
    const box = option("checkbox", "heads", head, head + 1, () => choose({ heads: toggle(head) }));
    byId("heads").append(tinted(box, head));
  }
  byId("all-heads").onclick = () => choose({ heads: range(headCount) });
  byId("map").onmousemove = readCell;
  byId("map").onmouseleave = () => readCell();
  document.addEventListener("keydown", (event) => {
    if (event.key !== "Escape") return;
    choose({ pinned: [], pointed: [] });
    if (parent !== window) parent.postMessage("escape", "*"); // the server's page closes its dialog
  });
}

// All that depends on the kind alone.
function layOut() {
  const { queries, keys } = shown();
  [byId("query-side").textContent, byId("key-side").textContent] = SIDES[state.kind];
  byId("queries").replaceChildren(...queries.map(queryButton));
  byId("lines").setAttribute("width", SPAN);
  byId("lines").setAttribute("height", ROW * Math.max(queries.length, keys.length));
  byId("map-rows").replaceChildren(...queries.map((token) => element("div", {}, token)));
  byId("map-columns").replaceChildren(...keys.map((token) => element("div", {}, token)));
  byId("map").style.width = `calc(${keys.length} * var(--cell))`;
  byId("map").style.height = `calc(${queries.length} * var(--cell))`;
  byId("grid").style.gridTemplateColumns = `repeat(${headCount + 1}, auto)`;
  byId("grid").replaceChildren(
    element("span", {}),
    ...range(headCount).map((head) => element("span", {}, `Head ${head + 1}`)),
    ...range(layerCount()).flatMap((layer) => [
      element("span", {}, `Layer ${layer + 1}`),
      ...range(headCount).map((head) => thumbnail(layer, head)),
    ]),
  );
  readCell();
}

function queryButton(token, query) {
  const point = () => choose({ pointed: [query] });
  const leave = () => choose({ pointed: [] });
  const onclick = () => choose({ pinned: state.pinned.includes(query) ? [] : [query] });
  const events = { onclick, onmouseenter: point, onfocus: point, onmouseleave: leave, onblur: leave };
  return element("button", { className: "query", ...events }, token);
}

function thumbnail(layer, head) {
  const canvas = element("canvas", {});
  paint(canvas, colourOf(head), (query, key) => weight(layer, head, query, key));
  const title = `Layer ${layer + 1}, head ${head + 1}`;
  const onclick = () => choose({ layer, heads: [head] });
  return tinted(element("button", { title, onclick }, canvas), head);
}

// One pixel for each weight, which is its opacity.
function paint(canvas, colour, weightAt) {
  const [, , height, width] = shown().shape;
  const rgb = [1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16));
  const image = new ImageData(width, height);
  for (const index of range(width * height)) {
    image.data.set([...rgb, 255 * weightAt(Math.floor(index / width), index % width)], 4 * index);
  }
  Object.assign(canvas, { width, height }).getContext("2d").putImageData(image, 0, 0);
}

// Not at every move of the pointer: isolating a word does not change it.
const paintMap = () => paint(byId("map"), MAP_COLOUR, chosenMean);

function readCell(event) {
  const { queries, keys } = shown();
  let text = "Point at a cell to read its weight.";
  if (event) {
    const at = (offset, size, { length }) =>
      Math.max(0, Math.min(length - 1, Math.floor((offset / size) * length)));
    const query = at(event.offsetY, event.target.clientHeight, queries);
    const key = at(event.offsetX, event.target.clientWidth, keys);
    text = `${queries[query]} → ${keys[key]}: ${chosenMean(query, key).toFixed(3)}`;
  }
  byId("readout").textContent = text;
}

function draw() {
  for (const input of document.querySelectorAll("#controls input")) {
    input.checked = [state[input.name]].flat().map(String).includes(input.value);
    input.disabled = input.name === "layer" && input.value >= layerCount();
  }
  byId("grid").querySelectorAll("button").forEach((button, index) => {
    const inLayer = Math.floor(index / headCount) === state.layer;
    button.setAttribute("aria-pressed", inLayer && state.heads.includes(index % headCount));
  });
  for (const side of [byId("queries"), byId("map-rows")]) {
    [...side.children].forEach((node, q) => node.classList.toggle("isolated", isolated().includes(q)));
  }
  byId("keys").replaceChildren(...shown().keys.map(keyRow));
  drawLines();
}

// For an isolated word, a key has a patch for each head, and their mean as a number.
function keyRow(token, key) {
  const weights = state.heads.map((h) => mean(isolated().map((q) => weight(state.layer, h, q, key))));
  const patches = state.heads.map((head, index) => {
    const patch = element("span", {});
    Object.assign(patch.style, { background: colourOf(head), opacity: 0.75 * weights[index] });
    return patch;
  });
  const number = isolated().length && weights.length ? mean(weights).toFixed(3) : "";
  return element(
    "div",
    { className: "key" },
    element("span", { className: "shades" }, ...patches),
    element("span", { className: "token" }, token),
    element("span", { className: "weight" }, number),
  );
}

function drawLines() {
  const { queries, keys } = shown();
  const lines = document.createDocumentFragment();
  const count = state.heads.length;
  for (const [place, head] of state.heads.entries()) {
    // Side by side, so that heads that agree do not hide each other.
    const transform = `translate(0 ${(place - (count - 1) / 2) * Math.min(2, ROW / 2 / count)})`;
    for (const query of isolated().length ? isolated() : range(queries.length)) {
      for (const key of range(keys.length)) {
        const opacity = weight(state.layer, head, query, key);
        if (opacity < data.faintest) continue;
        const line = document.createElementNS(byId("lines").namespaceURI, "line");
        const ends = { x1: 0, y1: (query + 0.5) * ROW, x2: SPAN, y2: (key + 0.5) * ROW };
        const look = { stroke: colourOf(head), "stroke-opacity": opacity, transform };
        for (const pair of Object.entries({ ...ends, ...look })) line.setAttribute(...pair);
        lines.append(line);
      }
    }
  }
  byId("lines").replaceChildren(lines);
}

for (const id of ["text", "output", "model"]) byId(id).textContent = data[id];
document.title = `Attention: ${data.text}`;
buildControls();
layOut();
paintMap();
draw();
