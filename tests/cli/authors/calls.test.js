// The gateway's calls, from Node. embedding.rs runs this beside the Node example.

import assert from "node:assert/strict";
import { test } from "node:test";
import { load } from "./gateway.js";

const gateway = (await load(process.argv[2]))();
const call = { now: BigInt(Date.parse("2026-01-01T00:00:00Z")), settings: "" };
const text = JSON.stringify;
const pod = (spec = {}, status = {}) => ({
  metadata: { name: "web" },
  spec: { containers: [{ name: "web" }], ...spec },
  status,
});
const node = (taints) => text({ apiVersion: "v1", kind: "Node", metadata: { name: "n1" }, spec: { taints } });

test("a pod is classified", () => {
  assert.deepEqual(JSON.parse(gateway.classify(call, text(pod()))), { setAside: null, facts: ["pending"] });
  const gated = JSON.parse(gateway.classify(call, text(pod({ schedulingGates: [{ name: "quota" }] }))));
  assert.equal(gated.setAside, "has a scheduling gate (quota)");
});

test("an init container's lone limit and a required affinity count", () => {
  const matchExpressions = [{ key: "topology", operator: "In", values: ["2x2"] }];
  const job = pod({
    initContainers: [{ name: "warm", resources: { limits: { "google.com/tpu": "4" } } }],
    affinity: { nodeAffinity: { requiredDuringSchedulingIgnoredDuringExecution: { nodeSelectorTerms: [{ matchExpressions }] } } },
  });
  const { facts } = JSON.parse(gateway.classify(call, text(job)));
  assert.deepEqual(facts, ["pending", "requests:google.com/tpu", "selects:topology"]);
});

test("a change names its field", () => {
  assert.equal(gateway.significantChange(call, text(pod()), text(pod())), undefined);
  assert.equal(gateway.significantChange(call, text(pod()), text(pod({}, { phase: "Failed" }))), "status.phase");
  assert.equal(gateway.significantChange(call, node([]), node([{ key: "a", effect: "NoSchedule" }])), "spec.taints");
  assert.throws(() => gateway.significantChange(call, text(pod()), node([])), /two Pods or two Nodes/);
  const bare = (spec) => text({ kind: "Node", metadata: { name: "n1" }, spec });
  assert.equal(gateway.significantChange(call, bare({}), bare({ unschedulable: true })), "spec.unschedulable");
});

test("a toleration gives an eviction time", () => {
  const broken = node([{ key: "broken", effect: "NoExecute", timeAdded: "2025-12-31T23:59:00Z" }]);
  const tolerant = pod({ tolerations: [{ key: "broken", operator: "Exists", tolerationSeconds: 90 }] });
  assert.equal(gateway.evictionTime(call, text(tolerant), broken), call.now + 30_000n);
  assert.equal(gateway.evictionTime(call, text(pod()), broken), call.now);
  assert.equal(gateway.evictionTime(call, text(pod()), node([])), undefined);
  const undated = node([{ key: "broken", effect: "NoExecute" }]);
  assert.equal(gateway.evictionTime(call, text(tolerant), undated), call.now + 90_000n);
  const later = { ...call, now: call.now + 60_000n };
  assert.equal(gateway.evictionTime(later, text(tolerant), broken), later.now);
});

test("objects come alone, in arrays and in typed lists", () => {
  const typed = { apiVersion: "v1", kind: "Pod", ...pod() };
  const foreign = { apiVersion: "example.com/v1", kind: "Basket", items: ["apple"] };
  for (const objects of [typed, [foreign, typed], { apiVersion: "v1", kind: "PodList", items: [pod()] }]) {
    assert.deepEqual(JSON.parse(gateway.plan(call, text(objects))).launches[0].pods, ["default/web"]);
  }
  assert.throws(() => gateway.plan(call, text([typed, typed])), /objects: Pod default\/web is given twice/);
});

test("bad input is named", () => {
  assert.throws(() => gateway.plan(call, "{"), /objects: not JSON/);
  assert.throws(() => gateway.plan(call, "[7]"), /objects: an object lacks `apiVersion` or `kind`/);
  assert.throws(() => gateway.classify(call, node([])), /pod: expected a Pod, found a Node/);
  const greedy = pod({ containers: [{ name: "web", resources: { requests: { cpu: "lots" } } }] });
  assert.throws(() => gateway.classify(call, text(greedy)), /pod: Pod web: spec.containers\[0\].resources.requests.cpu/);
});
