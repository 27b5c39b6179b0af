// What the user has picked or typed, by the sentence that it translates.

import { recall, remember } from "./dom.js";

const MAX_KEPT = 2000;

const corrections = new Map(recall("corrections", []));
let earlier = { pair: "", sources: [], keys: [] };

export const correctionOf = (key) => corrections.get(key);

// Without a `choice`, the sentence has none any more.
export function correct(key, choice) {
  corrections.delete(key);
  if (choice) corrections.set(key, choice);
  remember("corrections", [...corrections].slice(-MAX_KEPT));
}

// A key for each sentence. Those that are alike are numbered, so the ones after an edit may move.
export function keysOf(pair, sources) {
  const seen = new Map();
  const keys = sources.map((own) => JSON.stringify([pair, own, seen.set(own, (seen.get(own) ?? 0) + 1).get(own)]));
  const most = pair === earlier.pair ? Math.min(sources.length, earlier.sources.length) : 0;
  let [before, after] = [0, 0];
  while (before < most && sources[before] === earlier.sources[before]) before++;
  while (before + after < most && sources.at(-1 - after) === earlier.sources.at(-1 - after)) after++;
  const moves = Array.from({ length: after }, (_, n) => [earlier.keys.at(-1 - n), keys.at(-1 - n)])
    .filter(([from, to]) => from !== to)
    .map(([from, to]) => [from, to, corrections.get(from)]);
  for (const [from, to] of moves) [from, to].forEach((key) => corrections.delete(key));
  for (const [, to, choice] of moves) if (choice) correct(to, choice);
  earlier = { pair, sources, keys };
  return keys;
}
