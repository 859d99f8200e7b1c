import * as Effect from "effect/Effect";
import { Timing } from "../../actor/Timing.ts";
import { LIST_SKILLS } from "../../protocol/Extensions.ts";
import type { JsonObject } from "../../protocol/Json.ts";
import { Limits } from "../../protocol/Limits.ts";
import type { CallOptions } from "../runtime/CallPipeline.ts";
import { mapUris, namespaceOf } from "../runtime/Namespaces.ts";
import type { ServedView } from "../runtime/View.ts";

/** Every server's skills, on one page. A server that fails costs only its own. */
export const listSkills = Effect.fnUntraced(function* (view: ServedView, options: CallOptions) {
  const timing = yield* Timing;
  const limits = yield* Limits;
  const all = yield* view.capabilities;
  const skillsOf = Effect.fnUntraced(function* (capability: string) {
    const skills: Array<JsonObject> = [];
    const cursors = new Set<unknown>();
    let cursor: unknown;
    do {
      cursors.add(cursor);
      const params = cursor === undefined ? {} : { cursor };
      const page = yield* view.request({
        ...options,
        method: LIST_SKILLS,
        name: LIST_SKILLS,
        params,
        capability,
      });
      for (const skill of page.skills as ReadonlyArray<JsonObject>)
        skills.push(mapUris(skill, namespaceOf(capability, all)));
      cursor = page.nextCursor || undefined;
    } while (!cursors.has(cursor) && skills.length < limits.resourcesPerServer);
    return skills;
  });
  const lists = yield* Effect.forEach(
    all,
    ({ name }) => Effect.orElseSucceed(Effect.timeout(skillsOf(name), timing.probe), () => []),
    { concurrency: "unbounded" },
  );
  return { skills: lists.flat() };
});
