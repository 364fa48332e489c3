import type { SecretPart } from "./secret.ts";

export interface Kind {
  apiVersion: string;
  kind: string;
}

export interface Metadata {
  name: string;
  namespace?: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  [field: string]: unknown;
}

/** A Kubernetes object. With no namespace, a planned one goes into the CR's. */
export interface Manifest extends Kind {
  metadata: Metadata;
  [field: string]: unknown;
}

/** A manifest, and how it is kept. */
export interface Child {
  manifest: Manifest;
  /** When it is written. The default, `apply`, updates it whenever it differs. */
  policy?: "apply" | "create-once" | "create-if-absent" | "keep";
  /** Whether it outlives the plan and the CR. */
  retain?: boolean;
  /** For a Secret: the keys that the host fills in. */
  secretValues?: Record<string, SecretPart[]>;
}

export interface Event {
  warning?: boolean;
  /** One word in upper camel case. */
  reason: string;
  message: string;
}

/** Everything that should follow from one request. */
export interface Plan<Status = Record<string, unknown>> {
  /** The children. One that is not listed is deleted. */
  objects?: (Manifest | Child)[];
  /** Children to delete now, even retained ones. */
  remove?: (Kind & { name: string; namespace?: string })[];
  /** Fields to set on objects that the CR does not own. Needs `grants.patch`. */
  patches?: { manifest: Manifest; force?: boolean }[];
  /** A merge patch for the CR's status. */
  status?: Partial<Status>;
  /** A merge patch for the CR's spec, labels and annotations. */
  patch?: Record<string, unknown>;
  /** Raised if carrying out the plan changes anything. */
  events?: Event[];
  requeueAfterMs?: number;
  /** From `finalize`: keeps the CR, and says what is awaited. */
  awaiting?: string;
}

export function configMap(name: string, data: Record<string, string>): Manifest {
  return { apiVersion: "v1", kind: "ConfigMap", metadata: { name }, data };
}

/** A Secret whose values the plugin describes, and never sees. */
export function secret(name: string, secretValues: Record<string, SecretPart[]>): Child {
  return { manifest: { apiVersion: "v1", kind: "Secret", metadata: { name } }, secretValues };
}

export function asChild(object: Manifest | Child): Child {
  return "manifest" in object && !("kind" in object) ? object : { manifest: object as Manifest };
}
