// See ../rust/src/lib.rs.

import * as z from "zod";

import { configMap, Failure, password, type Plan, reconciler, type Request, secret } from "#konsort";

const CONFIG_MAP = { apiVersion: "v1", kind: "ConfigMap" };

const Spec = z.object({
  name: z.string().describe("Whom to greet."),
  replicas: z.int().default(1),
  act: z.string().optional(),
  url: z.string().optional(),
  tags: z.array(z.string()).optional(),
});
const Status = z.looseObject({ greeting: z.string().optional() });
type Asked = Request<z.infer<typeof Spec>, unknown, z.infer<typeof Status>>;

export default reconciler({
  name: "conformance",
  args: z.object({ greeting: z.string().default("Hello") }),
  spec: Spec,
  status: Status,
  rendersMotifs: true,

  reconcile(request) {
    const { name, spec, args } = request;
    const greeting = `${args.greeting}, ${spec.name}!`;
    const plan = { objects: [configMap(name, { greeting, replicas: String(spec.replicas) })], status: { greeting } };

    switch (spec.act) {
      case "lifetimes": {
        const events = [{ reason: "Greeted", message: "it said hello" }];
        return { ...plan, objects: [...plan.objects, ...lifetimes(name)], events };
      }
      case "effects":
        return EFFECTS;
      case "survey":
        return survey(request);
      case "http":
        return { ...plan, status: { greeting, answer: post(request) } };
      case "permanent":
        throw new Failure("never");
      case "transient":
        throw new Failure("not now", { transient: true });
      case "delayed":
        throw new Failure("later", { retryAfterMs: 90_000 });
      case "crash":
        throw new RangeError("boom");
      case "print":
        for (let line = 0; line < 400; line++) console.log("line", line, "x".repeat(100));
        return plan;
      default:
        return plan;
    }
  },

  finalize: ({ spec }) =>
    spec.act === "wait" ? { awaiting: "the archive" } : { events: [{ reason: "Cleaned", message: "it is gone" }] },
});

function lifetimes(name: string): NonNullable<Plan["objects"]> {
  const marker = (end: string) => configMap(`${name}-${end}`, { a: "b" });
  return [
    { manifest: marker("once"), policy: "create-once" },
    { manifest: marker("absent"), policy: "create-if-absent", retain: true },
    { manifest: marker("kept"), policy: "keep" },
    secret(name, { password: password(16), url: ["redis://:", { secret: name, key: "password" }] }),
  ];
}

const EFFECTS: Plan = {
  remove: [{ ...CONFIG_MAP, name: "old" }],
  patch: { spec: { replicas: 2 } },
  patches: [{ manifest: configMap("theirs", { a: "b" }), force: true }],
  events: [{ warning: true, reason: "Careful", message: "it changed things" }],
  requeueAfterMs: 30_000,
};

function post(request: Asked): unknown {
  const { url = "", name } = request.spec;
  return request.http({ method: "POST", url, headers: { "x-trace": "7" }, json: { name } }).success().json();
}

function survey(request: Asked): Plan {
  const status = {
    settings: request.get(CONFIG_MAP, "settings")?.["data"],
    hasOther: request.get(CONFIG_MAP, "other") !== undefined,
    team: request.list(CONFIG_MAP, { team: "a" }).map((object) => object.metadata.name),
    children: request.children.map((child) => child.metadata.name),
    child: request.child("ConfigMap", request.name)?.["data"],
    last: request.status.greeting,
    now: Math.floor(request.now.getTime() / 1000),
    tags: request.spec.tags,
    answer: post(request),
    file: request.readText("data/a.txt"),
    folder: request.readFolder("data"),
    keys: request.motifs().find((motif) => motif.name === "cache")?.contract?.keys,
  };
  return { objects: request.render("cache", { resource: "sessions" }, { memory: "80Mi" }).objects, status };
}
