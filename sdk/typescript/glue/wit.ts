/** The WIT's records, as QuickJS passes them, and the SDK's types to and from them. */

import { Failure } from "../failure.ts";
import { asChild, type Child, type Event, type Kind, type Plan } from "../plan.ts";
import type { SecretPart } from "../secret.ts";

type Part =
  | { tag: "text"; val: string }
  | { tag: "random"; val: { length: number; alphabet: string } }
  | { tag: "key"; val: { secret: string; key: string } };

interface PlannedObject {
  manifest: string;
  policy: NonNullable<Child["policy"]>;
  retain: boolean;
  secretValues: { key: string; parts: Part[] }[];
  extensions: string;
}

export interface ObjectRef {
  kind: Kind;
  namespace: string | null;
  name: string;
}

export interface WitPlan {
  objects: PlannedObject[];
  remove: ObjectRef[];
  status: string | null;
  patch: string | null;
  events: Required<Event>[];
  requeueAfterMs: bigint | null;
  awaiting: string | null;
  extensions: string;
}

export interface WitFailure {
  tag: "permanent" | "transient";
  val: string;
}

export function planToWit(plan: Plan<object>, stateless: boolean): WitPlan {
  const { objects = [], remove = [], patches = [], events = [], requeueAfterMs } = plan;
  return {
    objects: objects.map(asChild).map(childToWit),
    remove: remove.map(({ name, namespace = null, ...kind }) => ({ kind, namespace, name })),
    status: plan.status ? JSON.stringify(plan.status) : null,
    patch: plan.patch ? JSON.stringify(plan.patch) : null,
    events: events.map(({ warning = false, reason, message }) => ({ warning, reason, message })),
    requeueAfterMs: requeueAfterMs === undefined ? null : BigInt(wholeMs(requeueAfterMs)),
    awaiting: plan.awaiting ?? null,
    extensions: JSON.stringify({
      stateless,
      patches: patches.map(({ manifest, force = false }) => ({ manifest, force })),
    }),
  };
}

/** A failure has no room for a delay, so it travels as a plan. A host that knows of none refuses this status. */
export function delayedToWit(message: string, afterMs: number): WitPlan {
  const extensions = JSON.stringify({ retry: { message, afterMs: wholeMs(afterMs) } });
  return { ...planToWit({}, false), status: "null", extensions };
}

export function failureToWit({ transient, message }: Failure): WitFailure {
  return { tag: transient ? "transient" : "permanent", val: message };
}

export function failureFromWit({ tag, val }: WitFailure): Failure {
  return new Failure(val, { transient: tag === "transient" });
}

/** A motif's plan, as the host gives it to a reconciler. */
export function planFromWit(plan: WitPlan): Plan {
  return {
    objects: plan.objects.map(childFromWit),
    remove: plan.remove.map(({ kind, name, namespace }) => ({ ...kind, name, namespace: namespace ?? undefined })),
    status: plan.status === null ? undefined : JSON.parse(plan.status),
    events: plan.events,
    requeueAfterMs: plan.requeueAfterMs === null ? undefined : Number(plan.requeueAfterMs),
  };
}

function wholeMs(delay: number): number {
  return Math.min(Math.max(Math.ceil(delay), 0), Number.MAX_SAFE_INTEGER);
}

function childToWit({ manifest, policy = "apply", retain = false, secretValues = {} }: Child): PlannedObject {
  const values = Object.entries(secretValues).map(([key, parts]) => ({ key, parts: parts.map(partToWit) }));
  return { manifest: JSON.stringify(manifest), policy, retain, secretValues: values, extensions: "{}" };
}

function partToWit(part: SecretPart): Part {
  if (typeof part === "string") return { tag: "text", val: part };
  return "alphabet" in part ? { tag: "random", val: part } : { tag: "key", val: part };
}

function childFromWit({ manifest, policy, retain, secretValues }: PlannedObject): Child {
  const values = secretValues.map(({ key, parts }) => [key, parts.map((part) => part.val)]);
  return { manifest: JSON.parse(manifest), policy, retain, secretValues: Object.fromEntries(values) };
}
