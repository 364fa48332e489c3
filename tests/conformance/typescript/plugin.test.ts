import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";

import { Harness, planned } from "#konsort/testing";

import plugin from "./plugin.ts";

test("a case gives its recorded status and objects", () => {
  const recorded = JSON.parse(readFileSync("case.json", "utf8")).outcome.plan;
  const plan = Harness.fromCase("case.json").reconcile(plugin);
  assert.deepEqual(plan.status, recorded.status);
  assert.ok(planned(plan, "Secret", "hi-sessions-app"));
});
