// Requests. One waits for as long as the server is busy, is gone, or wants a key.

import { byId, recall, remember } from "./dom.js";

const RETRY_PAUSE = 2000; // milliseconds
const PASSING = [429, 502, 503, 504];

export class Refusal extends Error {
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

export const pause = (milliseconds) => new Promise((done) => setTimeout(done, milliseconds));
const say = (message) => (byId("status").textContent = message);

// Each call ends the request that had the last signal, so an old answer never overtakes a new one.
export function signals() {
  let controller;
  return () => {
    controller?.abort();
    return (controller = new AbortController()).signal;
  };
}

// For `catch`: a refusal is shown, and a request that was ended is no fault.
export const shownBy = (show) => (error) => {
  if (error instanceof Refusal) show(error.message);
  else if (error.name !== "AbortError") throw error;
};

export async function ask(route, fields, signal) {
  for (;;) {
    const used = key;
    const options = { signal, ...(fields && post({ ...fields, api_key: used })) };
    const response = await fetch(route, options).catch(() => null);
    const answer = await response?.json().catch(() => null);
    signal?.throwIfAborted();
    if (response?.status === 413) throw new Refusal("it is too large for this server.", 413);
    if (!response || PASSING.includes(response.status)) {
      say(`The server ${response?.status === 429 ? "is busy" : "does not answer"}. Trying again…`);
      await pause(RETRY_PAUSE);
      continue;
    }
    say("");
    if (response.ok && answer) return answer;
    if (!answer?.error) throw new Refusal(`the server answered with status ${response.status}.`, response.status);
    if (!answer.error.endsWith(" an api_key.") && !answer.error.startsWith("the api_key")) {
      throw new Refusal(answer.error, response.status);
    }
    if (used === key) await askForKey();
  }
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

// The key

let key = recall("key", "");
let asking = null; // all requests wait for the same answer

export const hasKey = () => Boolean(key);

export function askForKey() {
  if (asking) return asking;
  byId("key-reason").textContent = key
    ? "The server did not accept that key. Enter another, and the page will go on."
    : "Enter the key that you were given, and the page will go on.";
  byId("key").value = "";
  byId("access").showModal();
  asking = new Promise((done) => {
    byId("key-form").onsubmit = (event) => {
      event.preventDefault();
      remember("key", (key = byId("key").value.trim()));
      asking = null;
      byId("access").close();
      done();
    };
  });
  return asking;
}

byId("access").onclose = () => {
  byId("unlock").hidden = !asking;
  if (asking && !byId("access").open) byId("unlock").focus(); // what is typed next may be the key
};
byId("unlock").onclick = () => byId("access").showModal();
