import type { Admission } from "../services/dashboard/Admission.ts";

/** Output that is not a terminal may be a log, or be read by an agent, so there the link has no token. */
export const describeDashboard = (origin: string, admission: Admission): ReadonlyArray<string> =>
  process.stdout.isTTY
    ? [`The dashboard is at ${origin}/#token=${admission.token}`]
    : [
        `The dashboard is at ${origin}/`,
        "For a token to sign in with, run: belay token create NAME --role admin",
      ];
