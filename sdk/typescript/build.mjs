// `konsort plugin build` runs this, with a folder that has the WIT. It writes plugin.wasm there.

import { writeFileSync } from "node:fs";
import { SourceMap } from "node:module";
import { join } from "node:path";

import { componentize } from "componentize-qjs";
import { build } from "esbuild";

const ENTRY = `
  import "./sdk/glue/console.ts";
  import { plannerOf } from "./sdk/glue/planner.ts";
  import plugin from "./plugin.ts";
  export const planner = plannerOf(plugin);
`;

/** For each line of the bundle that the author wrote, its file and line. */
function sourceLines(code, map) {
  const lines = {};
  code.split("\n").forEach((text, line) => {
    const { generatedLine, originalSource = "", originalLine } = map.findEntry(line, text.search(/\S|$/));
    if (generatedLine === line && !/^(sdk\/|<stdin>)|node_modules\//.test(originalSource)) {
      lines[line + 1] = `${originalSource}:${originalLine + 1}`;
    }
  });
  return lines;
}

const scratch = process.argv[2];
const { outputFiles } = await build({
  stdin: { contents: ENTRY, resolveDir: "." },
  bundle: true,
  format: "esm",
  target: "es2023",
  external: ["konsort:*"],
  define: { global: "globalThis" },
  sourcemap: "external",
  outfile: "bundle.js",
  write: false,
}).catch(() => process.exit(1));

const [map, code] = outputFiles.map((file) => file.text);
const lines = sourceLines(code, new SourceMap(JSON.parse(map)));
const { component } = await componentize({
  witPath: join(scratch, "wit"),
  world: "reconciler",
  jsSource: `${code}\nconst SOURCE_LINES = ${JSON.stringify(lines)};\n`,
  sync: true,
});
writeFileSync(join(scratch, "plugin.wasm"), component);
