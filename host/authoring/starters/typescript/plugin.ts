import * as z from "zod";

import { configMap, reconciler } from "#konsort";

export default reconciler({
  name: "PLUGIN_NAME",
  spec: z.object({ name: z.string() }),
  reconcile: ({ name, spec }) => ({
    objects: [configMap(name, { greeting: `Hello, ${spec.name}!` })],
  }),
});
