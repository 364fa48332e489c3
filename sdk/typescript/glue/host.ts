/** The real host. */

import * as cluster from "konsort:plugin/cluster@1.0.0";
import * as files from "konsort:plugin/files@1.0.0";
import * as http from "konsort:plugin/http@1.0.0";
import * as motifs from "konsort:plugin/motifs@1.0.0";

import { HttpResponse } from "../http.ts";
import type { Host } from "../request.ts";
import { encodeText } from "../text.ts";
import { failureFromWit, planFromWit, type WitFailure } from "./wit.ts";

function ask<T>(call: () => T): T {
  try {
    return call();
  } catch (error) {
    const { payload } = error as { payload?: WitFailure };
    throw payload ? failureFromWit(payload) : error;
  }
}

export const host: Host = {
  get(kind, name, namespace) {
    const found = ask(() => cluster.get({ kind, namespace: namespace ?? null, name }));
    return found === null ? undefined : JSON.parse(found);
  },

  list(kind, labels, namespace) {
    const found = ask(() => cluster.find(kind, namespace ?? null, Object.entries(labels)));
    return found.map((text) => JSON.parse(text));
  },

  http({ url, method = "GET", headers = {}, body = "", json }) {
    if (json !== undefined) {
      body = JSON.stringify(json);
      headers = { "content-type": "application/json", ...headers };
    }
    const bytes = typeof body === "string" ? encodeText(body) : body;
    const reply = ask(() => http.send({ method, url, headers: Object.entries(headers), body: bytes }));
    return new HttpResponse(reply.status, reply.body, Object.fromEntries(reply.headers));
  },

  readFile: (path) => ask(() => files.read(path)),
  readFolder: (path) => ask(() => files.entries(path)),
  motifs: () => motifs.loaded().map(({ name, contract }) => ({ name, contract })),

  render(motif, { resource, ...instance }, inputs) {
    return planFromWit(ask(() => motifs.render(motif, { ...instance, resourceName: resource }, JSON.stringify(inputs))));
  },
};
