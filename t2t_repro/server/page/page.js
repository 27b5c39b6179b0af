// Starts the page's parts, once the server has said what it serves.

import { byId } from "./dom.js";
import * as files from "./files.js";
import * as languages from "./languages.js";
import * as panes from "./panes.js";
import { ask, askForKey, hasKey } from "./server.js";

const [settings, served, catalogue] = await Promise.all(
  ["frontend/settings", "languages", "frontend/catalogue"].map((route) => ask(route)),
);
panes.start(settings);
languages.start(served, catalogue, settings.language, panes.changed);
files.start(settings);
if (settings.keyRequired && !hasKey()) askForKey();

byId("swap").onclick = () => {
  panes.takeTranslation();
  languages.swap();
};
