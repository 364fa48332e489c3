import type { HttpRequest, HttpResponse } from "./http.ts";
import type { Kind, Manifest, Metadata, Plan } from "./plan.ts";
import { decodeText } from "./text.ts";

/** What a plan is for: to be carried out, only to be tried, or to be shown with no cluster. */
export type Mode = "live" | "shadow" | "offline";

/** What a resource type promises: the keys of its Secret, and its users' variables. */
export interface Contract {
  keys: string[];
  variables: { name: string; key: string }[];
}

export interface Motif {
  name: string;
  contract: Contract | null;
}

/** One use of a motif. */
export interface Instance {
  /** Its name within its system, as an import's `as`. */
  resource: string;
  /** The CR's name by default. */
  system?: string;
  /** The stem of its objects' names: `<system>-<resource>` by default. */
  name?: string;
  /** The CR's by default. */
  namespace?: string;
}

/** What a reconciler can ask of the host, which is the real one or the test harness. */
export interface Host {
  get(kind: Kind, name: string, namespace?: string): Manifest | undefined;
  list(kind: Kind, labels: Record<string, string>, namespace?: string): Manifest[];
  http(request: HttpRequest): HttpResponse;
  readFile(path: string): Uint8Array;
  readFolder(path: string): string[];
  motifs(): Motif[];
  render(motif: string, instance: Required<Instance>, inputs: unknown): Plan;
}

/** One call, before its spec and args have been checked. */
export interface Call {
  resource: Manifest;
  args: unknown;
  children(): Manifest[];
  nowMs: number;
  mode: Mode;
  host: Host;
}

/** One CR, and the world around it. */
export class Request<Spec, Args = object, Status = Record<string, unknown>> {
  readonly name: string;
  readonly namespace: string | undefined;
  readonly metadata: Metadata;
  readonly spec: Spec;
  readonly args: Args;
  readonly now: Date;
  readonly mode: Mode;
  readonly #call: Call;
  #children: Manifest[] | undefined;
  #hasReadStatus = false;

  constructor(call: Call, spec: Spec, args: Args) {
    this.metadata = call.resource.metadata;
    this.name = this.metadata.name;
    this.namespace = this.metadata.namespace;
    this.spec = spec;
    this.args = args;
    this.now = new Date(call.nowMs);
    this.mode = call.mode;
    this.#call = call;
  }

  /** The whole CR. */
  get resource(): Manifest {
    this.#hasReadStatus = true;
    return this.#call.resource;
  }

  /** The CR's status, as the last plans left it. */
  get status(): Partial<Status> {
    return this.resource["status"] ?? {};
  }

  /** The children that exist, oldest first. Secrets come without their values. */
  get children(): Manifest[] {
    return (this.#children ??= this.#call.children());
  }

  /** Whether nothing has been read that carrying out a plan changes. */
  get isStateless(): boolean {
    return !this.#hasReadStatus && this.#children === undefined;
  }

  child(kind: string, name: string): Manifest | undefined {
    return this.children.find((child) => child.kind === kind && child.metadata.name === name);
  }

  /** Reads an object. Needs `grants.read`. A change to it requeues the CR. */
  get(kind: Kind, name: string, namespace = this.namespace): Manifest | undefined {
    return this.#call.host.get(kind, name, namespace);
  }

  /** Reads the objects that have all of `labels`, in one namespace or in all that are granted. */
  list(kind: Kind, labels: Record<string, string> = {}, namespace?: string): Manifest[] {
    return this.#call.host.list(kind, labels, namespace);
  }

  /** Calls an HTTP API. Needs `grants.http`. Any status is a response, and not a failure. */
  http(request: HttpRequest): HttpResponse {
    return this.#call.host.http(request);
  }

  /** Reads a file, by a path that starts with a folder of `grants.files`. */
  readFile(path: string): Uint8Array {
    return this.#call.host.readFile(path);
  }

  readText(path: string): string {
    return decodeText(this.readFile(path));
  }

  /** The names in a granted folder, sorted. */
  readFolder(path: string): string[] {
    return this.#call.host.readFolder(path);
  }

  /** The motifs that the host has loaded. There are none without `rendersMotifs`. */
  motifs(): Motif[] {
    return this.#call.host.motifs();
  }

  /** Renders a motif. Add its `objects` to your own. */
  render(motif: string, instance: Instance, inputs: Record<string, unknown> = {}): Plan {
    const { resource, system = this.name, namespace = this.namespace ?? "" } = instance;
    const name = instance.name ?? `${system}-${resource}`;
    return this.#call.host.render(motif, { name, namespace, system, resource }, inputs);
  }
}
