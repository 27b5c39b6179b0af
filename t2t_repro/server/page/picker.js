// A list of languages that is searched by typing.

import { byId, element } from "./dom.js";

const folded = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();

// It returns a function that shows which language is chosen, and which others there are.
export function picker(id, onChoice) {
  const input = byId(id);
  const list = byId(`${id}-list`);
  let [chosen, languages, listed, active] = [null, [], [], 0];

  function open(query) {
    const wanted = folded(query.trim());
    const rank = ({ code, name }) =>
      [folded(code) === wanted, folded(name).startsWith(wanted), folded(name).includes(wanted)].indexOf(true);
    listed = languages.filter((language) => rank(language) >= 0).sort((a, b) => rank(a) - rank(b));
    const none = element("li", { className: "none", role: "option", ariaDisabled: true }, "No such language");
    list.replaceChildren(...(listed.length ? listed.map(option) : [none]));
    list.hidden = false;
    input.ariaExpanded = true;
    point(wanted ? 0 : Math.max(listed.indexOf(chosen), 0));
  }

  function option(language, at) {
    const properties = { id: `${id}-${at}`, role: "option", onclick: () => take(language) };
    return element("li", properties, language.name, " ", element("small", {}, language.code));
  }

  function point(at) {
    active = (at + listed.length) % listed.length;
    [...list.children].forEach((node, place) => (node.ariaSelected = place === active));
    input.setAttribute("aria-activedescendant", list.children[active]?.id ?? "");
    list.children[active]?.scrollIntoView({ block: "nearest" });
  }

  function close() {
    list.hidden = true;
    input.ariaExpanded = false;
    input.removeAttribute("aria-activedescendant");
    input.value = chosen?.name ?? "";
  }

  function take(language) {
    close();
    if (language) onChoice(language);
    input.select();
  }

  input.onfocus = () => input.select();
  input.onmousedown = (event) => {
    if (!list.hidden) return;
    event.preventDefault(); // the name stays selected, so that typing replaces it
    input.focus();
    input.select();
    open("");
  };
  input.oninput = () => open(input.value);
  input.onblur = close;
  list.onmousedown = (event) => event.preventDefault(); // the input keeps the focus
  input.onkeydown = (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.key === "Tab" && !list.hidden && input.value !== chosen.name) return take(listed[active]);
    if (step) list.hidden ? open("") : point(active + step);
    else if (event.key === "Enter" && !list.hidden) take(listed[active]);
    else if (event.key === "Escape" && !list.hidden) take(null);
    else return;
    event.preventDefault();
    event.stopPropagation();
  };

  return (language, choices) => {
    chosen = language;
    languages = choices.toSorted((a, b) => a.name.localeCompare(b.name));
    close();
  };
}
