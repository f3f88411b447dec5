import { readFile } from "node:fs/promises";
import { transpile } from "@bytecodealliance/jco";

/** Loads gateway.wasm, and returns a function that makes a fresh instance of `bayplan:gateway/json`. */
export async function load(path) {
  // A service would run `jco transpile --instantiation sync` once, when it is built.
  const { files } = await transpile(await readFile(path), { name: "gateway", instantiation: "sync" });
  const source = Buffer.from(files["gateway.js"]).toString("base64");
  const { instantiate } = await import(`data:text/javascript;base64,${source}`);

  const modules = {};
  const compiled = (name) => (modules[name] ??= new WebAssembly.Module(files[name]));
  const log = (level, message) => console.error(`${level}: ${message}`);
  return () => instantiate(compiled, { "bayplan:policy/log": { log } }).json;
}
