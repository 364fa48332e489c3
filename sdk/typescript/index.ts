/** Write a Konsort reconciler in TypeScript. */

export { Failure } from "./failure.ts";
export { type HttpRequest, HttpResponse } from "./http.ts";
export * from "./plan.ts";
export { type Reconciler, reconciler } from "./reconciler.ts";
export type { Contract, Instance, Mode, Motif, Request } from "./request.ts";
export * from "./secret.ts";
