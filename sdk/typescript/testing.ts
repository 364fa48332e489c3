/** Runs a reconciler natively, under Node.js. */

import { readFileSync } from "node:fs";

import { Failure } from "./failure.ts";
import { type HttpRequest, HttpResponse } from "./http.ts";
import { asChild, type Child, type Kind, type Manifest, type Plan } from "./plan.ts";
import { type Reconciler, requestFor } from "./reconciler.ts";
import type { Call, Host, Instance, Motif } from "./request.ts";
import type { SecretPart } from "./secret.ts";

/** Text where it can be, and else a list of numbers. */
type Bytes = string | number[];
type RecordedPart = Exclude<SecretPart, string> | { text: string };
type RecordedChild = Omit<Child, "secretValues"> & { secretValues: Record<string, RecordedPart[]> };

interface Exchange {
  method: string;
  url: string;
  /** Absent if the request failed. */
  status?: number;
  headers?: [string, string][];
  body?: Bytes;
  failure?: string;
}

/** A CR and the world around it, as `konsort plugin capture` writes that. */
export interface Case {
  resource?: Partial<Manifest>;
  args?: unknown;
  children?: Manifest[];
  nowMs?: number;
  /** What can be read. */
  objects?: Manifest[];
  files?: Record<string, Bytes>;
  folders?: Record<string, string[]>;
  /** The answers to HTTP requests, in order. */
  http?: Exchange[];
  motifs?: Motif[];
  renders?: { motif: string; instance: string; plan: { objects: RecordedChild[]; status?: Plan["status"] } }[];
}

/** Stands in for the host. It checks no grants. */
export class Harness implements Host {
  /** The HTTP requests so far. */
  readonly calls: HttpRequest[] = [];
  readonly #world: Case;
  #answered = 0;

  constructor(world: Case) {
    this.#world = world;
  }

  /** A CR of this name, in the namespace `default`. */
  static of(name: string, spec: unknown, world: Case = {}): Harness {
    return new Harness({ ...world, resource: { metadata: { name, namespace: "default" }, spec, ...world.resource } });
  }

  static fromCase(path: string): Harness {
    return new Harness(JSON.parse(readFileSync(path, "utf8")) as Case);
  }

  reconcile<Spec, Args, Status>(plugin: Reconciler<Spec, Args, Status>): Plan<Status> {
    return plugin.reconcile(requestFor(plugin, this.#call()));
  }

  finalize<Spec, Args, Status>(plugin: Reconciler<Spec, Args, Status>): Plan<Status> {
    if (!plugin.finalize) throw new Failure(`${plugin.name} has no finalize`);
    return plugin.finalize(requestFor(plugin, this.#call()));
  }

  #call(): Call {
    const { resource, args, children = [], nowMs = 0 } = this.#world;
    return { resource: resource as Manifest, args, children: () => children, nowMs, mode: "live", host: this };
  }

  get(kind: Kind, name: string, namespace?: string): Manifest | undefined {
    return this.list(kind, {}, namespace).find((object) => object.metadata.name === name);
  }

  list(wanted: Kind, labels: Record<string, string>, namespace?: string): Manifest[] {
    return (this.#world.objects ?? []).filter(
      ({ apiVersion, kind, metadata }) =>
        apiVersion === wanted.apiVersion &&
        kind === wanted.kind &&
        (!namespace || !metadata.namespace || metadata.namespace === namespace) &&
        Object.entries(labels).every(([key, value]) => metadata.labels?.[key] === value),
    );
  }

  http(request: HttpRequest): HttpResponse {
    this.calls.push(request);
    const { method = "GET", url } = request;
    const exchanges = this.#world.http ?? [];
    const at = exchanges.findIndex((known, at) => at >= this.#answered && known.method === method && known.url === url);
    const { status, headers = [], body = "", failure = "" } = exchanges[at] ?? missing(`answer to ${method} ${url}`);
    this.#answered = at + 1;

    if (status === undefined) throw new Failure(failure, { transient: true });
    return new HttpResponse(status, Buffer.from(body), Object.fromEntries(headers));
  }

  readFile(path: string): Uint8Array {
    return Buffer.from(this.#world.files?.[path] ?? missing(`file ${path}`));
  }

  readFolder(path: string): string[] {
    return this.#world.folders?.[path] ?? missing(`folder ${path}`);
  }

  motifs(): Motif[] {
    return this.#world.motifs ?? [];
  }

  render(motif: string, instance: Required<Instance>): Plan {
    const found = this.#world.renders?.find((known) => known.motif === motif && known.instance === instance.name);
    const { objects, status } = found?.plan ?? missing(`motif ${motif}`);
    return { objects: objects.map(recordedChild), status: status ?? undefined };
  }
}

/** The planned manifest with this kind and name. */
export function planned(plan: Pick<Plan, "objects">, kind: string, name: string): Manifest | undefined {
  const manifests = (plan.objects ?? []).map((object) => asChild(object).manifest);
  return manifests.find((manifest) => manifest.kind === kind && manifest.metadata.name === name);
}

function recordedChild(child: RecordedChild): Child {
  const values = Object.entries(child.secretValues).map(([key, parts]) => [
    key,
    parts.map((part) => ("text" in part ? part.text : part)),
  ]);
  return { ...child, secretValues: Object.fromEntries(values) };
}

function missing(what: string): never {
  throw new Failure(`the harness has no ${what}`);
}
