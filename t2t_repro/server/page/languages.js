// The pair of languages, and the model where a pair has several.

import { byId, recall, remember } from "./dom.js";
import { picker } from "./picker.js";

let [known, catalogue, pair] = [new Map(), null, null];
let onChange = () => {};

const showSource = picker("from", (language) => choose({ ...pair, source: language.code }));
const showTarget = picker("to", (language) => choose({ ...pair, target: language.code }));
const serves = (source, target) => known.get(source)?.targets.includes(target);

// The fields of a request.
export const direction = () => ({ ...pair });

export function start(languages, described, usual, changed) {
  [known, catalogue, onChange] = [new Map(languages.map((own) => [own.code, own])), described, changed];
  const earlier = recall("pair", {});
  choose(serves(earlier.source, earlier.target) ? earlier : { source: usual.source.code, target: usual.target.code });
}

export const swap = () => choose({ ...pair, source: pair.target, target: pair.source });

function choose({ source, target, model }) {
  const { targets } = known.get(source);
  target = [target, pair?.source, targets[0]].find((code) => targets.includes(code));
  const models = catalogue.models[`${source},${target}`] ?? [];
  remember("pair", (pair = { source, target, model: models.includes(model) ? model : (models[0] ?? "") }));
  showSource(known.get(source), [...known.values()].filter((own) => own.targets.length));
  showTarget(known.get(target), targets.map((code) => known.get(code)));
  byId("model").replaceChildren(...models.map((name) => new Option(name, name, false, name === pair.model)));
  byId("model").hidden = !models.length;
  byId("swap").disabled = !serves(target, source);
  for (const side of ["source", "target"]) {
    byId(`${side}-name`).textContent = known.get(pair[side]).name;
    byId(side).lang = pair[side];
    byId(side).dir = catalogue.rightToLeft.includes(pair[side]) ? "rtl" : "ltr";
  }
  onChange();
}

byId("model").onchange = () => choose({ ...pair, model: byId("model").value });
