// An address that was typed or bookmarked lacks this browser's key, so it is opened again with that.

import { recall } from "./dom.js";

const [key, url] = [recall("key"), new URL(location.href)];
if (typeof key === "string" && url.searchParams.get("k") !== key) {
  url.searchParams.set("k", key);
  location.replace(url);
}
