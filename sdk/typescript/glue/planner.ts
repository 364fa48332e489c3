/** A reconciler as the WIT sees it. */

import * as log from "konsort:plugin/log@1.0.0";
import { toJSONSchema, type ZodType } from "zod";

import { Failure } from "../failure.ts";
import type { Plan } from "../plan.ts";
import { type Reconciler, requestFor } from "../reconciler.ts";
import type { Mode } from "../request.ts";
import { connectConsole } from "./console.ts";
import { host } from "./host.ts";
import { delayedToWit, failureToWit, planToWit, type WitPlan } from "./wit.ts";

type Plugin = Reconciler<unknown, unknown, object>;

interface WitRequest {
  customResource: string;
  args: string;
  children: string[];
  nowMs: bigint;
  mode: Mode;
}

export function plannerOf(plugin: Plugin): object {
  return {
    describe: () => describe(plugin),
    reconcile: (asked: WitRequest) => call(plugin, "reconcile", asked),
    finalize: (asked: WitRequest) => call(plugin, "finalize", asked),
  };
}

function describe(plugin: Plugin): object {
  return {
    name: plugin.name,
    version: plugin.version ?? "0.1.0",
    summary: plugin.summary ?? "",
    inputs: JSON.stringify(schemaOf(plugin.args) ?? { type: "object", properties: {} }),
    kinds: [],
    contract: null,
    finalizes: plugin.finalize !== undefined,
    rendersMotifs: plugin.rendersMotifs ?? false,
    extensions: JSON.stringify({ spec: schemaOf(plugin.spec), status: schemaOf(plugin.status) }),
  };
}

function schemaOf(type: ZodType | undefined): object | undefined {
  return type && toJSONSchema(type, { io: "input", target: "draft-7", unrepresentable: "any" });
}

function call(plugin: Plugin, step: "reconcile" | "finalize", asked: WitRequest): WitPlan {
  connectConsole();
  try {
    const request = requestFor(plugin, {
      resource: JSON.parse(asked.customResource),
      args: JSON.parse(asked.args),
      children: () => asked.children.map((text) => JSON.parse(text)),
      nowMs: Number(asked.nowMs),
      mode: asked.mode,
      host,
    });
    const plan = plugin[step] ? plugin[step](request) : {};
    return planToWit(checked(plan, step), request.isStateless);
  } catch (error) {
    if (!(error instanceof Failure)) {
      log.panicked(`${String(error)}${whereThrown(error)}`);
      throw error;
    }
    if (error.retryAfterMs === undefined) throw failureToWit(error);
    return delayedToWit(error.message, error.retryAfterMs);
  }
}

const PLAN_KEYS = ["objects", "remove", "patches", "status", "patch", "events", "requeueAfterMs", "awaiting"];

/** A build checks no types, and a promise or a misspelt `objects` would otherwise prune every child. */
function checked(plan: Plan<object>, step: string): Plan<object> {
  if (typeof plan !== "object" || plan === null || plan instanceof Promise) {
    throw new Failure(`${step} must return a plan, and cannot be async`);
  }
  const unknown = Object.keys(plan).find((key) => !PLAN_KEYS.includes(key));
  if (unknown !== undefined) {
    throw new Failure(`${step} returned \`${unknown}\`, and a plan has only ${PLAN_KEYS.join(", ")}`);
  }
  return plan;
}

/** The frames of the stack that are in the plugin's own files. */
function whereThrown(error: unknown): string {
  const stack = error instanceof Error ? (error.stack ?? "") : "";
  const frames = [...stack.matchAll(/:(\d+):\d+\)?$/gm)].flatMap(([, line = ""]) => SOURCE_LINES[line] ?? []);
  return frames.length > 0 ? ` (at ${frames.join(", ")})` : "";
}
