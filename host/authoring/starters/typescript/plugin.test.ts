import assert from "node:assert/strict";
import { test } from "node:test";

import { Harness, planned } from "#konsort/testing";

import plugin from "./plugin.ts";

test("greets by name", () => {
  const plan = Harness.of("hello", { name: "Ada" }).reconcile(plugin);
  assert.deepEqual(planned(plan, "ConfigMap", "hello")?.["data"], { greeting: "Hello, Ada!" });
});
