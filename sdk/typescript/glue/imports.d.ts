declare module "konsort:plugin/log@1.0.0" {
  export function write(level: "debug" | "info" | "warn" | "error", message: string): void;
  export function panicked(message: string): void;
}

declare module "konsort:plugin/cluster@1.0.0" {
  type Kind = import("../plan.ts").Kind;
  export function get(object: import("./wit.ts").ObjectRef): string | null;
  export function find(kind: Kind, namespace: string | null, labels: [string, string][]): string[];
}

declare module "konsort:plugin/http@1.0.0" {
  type Message = { headers: [string, string][]; body: Uint8Array };
  export function send(request: Message & { method: string; url: string }): Message & { status: number };
}

declare module "konsort:plugin/files@1.0.0" {
  export function read(path: string): Uint8Array;
  export function entries(path: string): string[];
}

declare module "konsort:plugin/motifs@1.0.0" {
  type Instance = { name: string; namespace: string; system: string; resourceName: string };
  export function loaded(): import("../request.ts").Motif[];
  export function render(motif: string, instance: Instance, inputs: string): import("./wit.ts").WitPlan;
}

/** For each line of the bundle, the file and line that it came from. The build appends it. */
declare const SOURCE_LINES: Record<string, string>;

declare module "fast-text-encoding";
