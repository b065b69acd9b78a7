#!/usr/bin/env node
// Runs the program from the package for this system, which npm has installed beside this one.

const { spawn } = require("node:child_process");
const { constants } = require("node:os");
const { name } = require("./package.json");

const system = `${process.platform}-${process.arch}`;
const isWindows = process.platform === "win32";
const words = process.argv.slice(2);

function findProgram() {
  try {
    return require.resolve(`${name}-${system}/bin/cairn${isWindows ? ".exe" : ""}`);
  } catch {
    console.error(
      `error: ${name}-${system} is not installed. Either Cairn has no package for this`,
    );
    console.error("system, or npm was told to omit optional dependencies.");
    process.exit(1);
  }
}

const program = findProgram();
// Node 22.15 and later can become the program, and so need not pass anything on.
if (!isWindows) process.execve?.(program, [program, ...words], process.env);

const child = spawn(program, words, { stdio: "inherit" });
// A terminal sends Ctrl-C to the program too, which would take a second one for an order to quit.
process.on("SIGINT", () => process.stdin.isTTY || child.kill("SIGINT"));
for (const signal of ["SIGTERM", "SIGHUP"]) process.on(signal, () => child.kill(signal));
child.on("error", (error) => {
  console.error(`error: cannot start ${program}: ${error.message}`);
  process.exit(1);
});
child.on("exit", (status, signal) => process.exit(status ?? 128 + constants.signals[signal]));
