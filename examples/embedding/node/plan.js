// Plans Kubernetes objects with a policy, in Node.
// Usage: node plan.js GATEWAY.wasm OBJECTS.json [SETTINGS_JSON]

import { readFile } from "node:fs/promises";
import { load } from "./gateway.js";

const [component, objects, settings = "{}"] = process.argv.slice(2);
try {
  const gateway = await load(component);
  console.log(gateway().plan({ now: BigInt(Date.now()), settings }, await readFile(objects, "utf8")));
} catch (error) {
  console.error(`error: ${error.message}`);
  process.exitCode = 1;
}
