// The server renders every page. These modules send actions, and keep the page up to date.

import "./actions.js";
import "./comments.js";
import "./composer.js";
import "./context.js";
import "./drafts.js";
import "./editor.js";
import "./images.js";
import "./keys.js";
import "./live.js";
import "./parts.js";
import "./requests.js";
import "./sidebar.js";
import "./tree.js";
import { remember } from "./dom.js";
import { announce } from "./page.js";

remember("key", document.body.dataset.pass);
announce();
