import type { ZodType } from "zod";

import { Failure } from "./failure.ts";
import type { Plan } from "./plan.ts";
import { type Call, Request } from "./request.ts";

/** Decides what should exist for a CR. Every call runs in a fresh instance, which remembers nothing. */
export interface Reconciler<Spec, Args = object, Status = Record<string, unknown>> {
  name: string;
  version?: string;
  summary?: string;
  /** The CR's `spec`. `konsort generate crds` makes the CRD from this and `status`. */
  spec: ZodType<Spec>;
  status?: ZodType<Status>;
  /** The Katalog's `args`. */
  args?: ZodType<Args>;
  /** Whether it renders motifs. The host then needs the rights for their kinds. */
  rendersMotifs?: boolean;
  reconcile(request: Request<Spec, Args, Status>): Plan<NoInfer<Status>>;
  /** Cleans up after a deleted CR, which goes once this returns a plan that is not `awaiting`. */
  finalize?(request: Request<Spec, Args, Status>): Plan<NoInfer<Status>>;
}

/** Gives a reconciler its types. Make the result the default export of `plugin.ts`. */
export function reconciler<Spec, Args = object, Status = Record<string, unknown>>(
  definition: Reconciler<Spec, Args, Status>,
): Reconciler<Spec, Args, Status> {
  return definition;
}

export function requestFor<Spec, Args, Status>(
  plugin: Reconciler<Spec, Args, Status>,
  call: Call,
): Request<Spec, Args, Status> {
  const args = plugin.args ? parse("args", plugin.args, call.args) : ({} as Args);
  return new Request(call, parse("spec", plugin.spec, call.resource["spec"]), args);
}

function parse<T>(what: string, schema: ZodType<T>, value: unknown): T {
  // Compiling a parser would cost more than its one use saves.
  const parsed = schema.safeParse(value ?? {}, { jitless: true });
  if (parsed.success) return parsed.data;

  const problems = parsed.error.issues.map(({ path, message }) =>
    path.length > 0 ? `${path.join(".")}: ${message}` : message,
  );
  throw new Failure(`${what}: ${problems.join("; ")}`);
}
