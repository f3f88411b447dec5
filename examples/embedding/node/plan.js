// Plans Kubernetes objects with a policy, in Node.
// Usage: node plan.js GATEWAY.wasm OBJECTS.json [SETTINGS_JSON]

import { readFile } from "node:fs/promises";
import { transpile } from "@bytecodealliance/jco";

/** Returns a function that makes a fresh instance of `bayplan:gateway/json`. */
async function load(path) {
  // A service would run `jco transpile --instantiation sync` once, when it is built.
  const { files } = await transpile(await readFile(path), { name: "gateway", instantiation: "sync" });
  const { instantiate } = await import(`data:text/javascript;base64,${Buffer.from(files["gateway.js"]).toString("base64")}`);
  const modules = {};
  const compiled = (name) => (modules[name] ??= new WebAssembly.Module(files[name]));
  const log = (level, message) => console.error(`${level}: ${message}`);
  return () => instantiate(compiled, { "bayplan:policy/log": { log } }).json;
}

const [component, objects, settings = "{}"] = process.argv.slice(2);
const gateway = await load(component);
try {
  console.log(gateway().plan({ now: BigInt(Date.now()), settings }, await readFile(objects, "utf8")));
} catch (error) {
  console.error(`error: ${error.message}`);
  process.exitCode = 1;
}
