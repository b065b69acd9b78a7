// The server renders every page. These modules send actions, and keep the page up to date.

import "./actions.js";
import "./composer.js";
import "./context.js";
import "./drafts.js";
import "./keys.js";
import "./live.js";
import "./parts.js";
import "./requests.js";
import "./sidebar.js";
import "./tree.js";
import { announce } from "./page.js";

announce();
