/** QuickJS has no console, so this one writes to the host's log. */

import * as log from "konsort:plugin/log@1.0.0";

let isConnected = false;

/** A module's top level runs during the build, where there is no host to print to. */
export function connectConsole(): void {
  isConnected = true;
}

function show(value: unknown): string {
  try {
    return typeof value === "object" && !(value instanceof Error) ? JSON.stringify(value) : String(value);
  } catch {
    return "[an object that is no JSON]";
  }
}

function writer(level: Parameters<typeof log.write>[0]): (...values: unknown[]) => void {
  return (...values) => {
    if (isConnected) log.write(level, values.map(show).join(" "));
  };
}

Object.assign(globalThis, {
  console: {
    debug: writer("debug"),
    log: writer("info"),
    info: writer("info"),
    warn: writer("warn"),
    error: writer("error"),
  },
});
