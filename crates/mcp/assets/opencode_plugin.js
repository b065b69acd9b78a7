// Written by `cairn install opencode --hooks`, which replaces it when it is run again.
import { execFile } from "node:child_process";

const PROGRAM = "cairn";
const FILE_TOOLS = /^(read|edit|write|apply_patch|cairn_(read_file|apply_edits|file_actions))$/;

/**
 * Resolves to the hook's text, which is empty if anything goes wrong.
 * @param {string} event
 * @param {object} input
 * @returns {Promise<string>}
 */
function hook(event, input) {
  return new Promise((resolve) => {
    const child = execFile(PROGRAM, ["hook", event], { timeout: 10_000 }, (_error, output) => {
      try {
        resolve(JSON.parse(output).hookSpecificOutput.additionalContext);
      } catch {
        resolve("");
      }
    });
    child.stdin?.on("error", () => resolve(""));
    child.stdin?.end(JSON.stringify(input));
  });
}

export const Cairn = async ({ directory: cwd }) => ({
  "chat.message": async ({ sessionID }, { parts }) => {
    const typed = parts.filter((part) => part.type === "text" && !part.synthetic);
    const prompt = typed.map((part) => part.text).join("\n");
    const text = prompt && (await hook("prompt", { session_id: sessionID, cwd, prompt }));
    if (text) {
      // Parts are sorted by id.
      const { id, messageID } = parts.at(-1);
      parts.push({ id: `${id}c`, sessionID, messageID, type: "text", text, synthetic: true });
    }
  },
  "tool.execute.after": async ({ tool, sessionID, args }, result) => {
    if (!FILE_TOOLS.test(tool)) return;
    const text = await hook("edit", { session_id: sessionID, cwd, tool_input: args });
    if (!text) return;
    if (Array.isArray(result.content)) result.content.push({ type: "text", text });
    else result.output += `\n\n${text}`;
  },
  event: async ({ event }) => {
    if (event.type !== "session.compacted") return;
    await hook("compact", { session_id: event.properties.sessionID, cwd });
  },
});
