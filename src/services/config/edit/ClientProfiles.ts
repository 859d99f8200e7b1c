import { isDeepStrictEqual } from "node:util";
import type { ConfigFile } from "../ConfigFile.ts";
import type { Profile } from "../ConfigSchema.ts";
import { CLIENTS } from "../import/Locations.ts";
import { admits } from "../Profiles.ts";
import type { Change } from "./TextEdits.ts";

// A profile that is named after a client is the one that `install` and `import` keep for it.

const isClientProfile = (name: string): boolean => CLIENTS.some((client) => client === name);

/** The profile, with `admitted` let in and `excluded` kept out. */
export const adjusted = (
  { servers, excludeServers = [] }: Profile,
  admitted: ReadonlyArray<string>,
  excluded: ReadonlyArray<string>,
): Profile => ({
  ...(servers && { servers: [...new Set([...servers, ...admitted])] }),
  excludeServers: [
    ...new Set([
      ...excludeServers.filter((name) => !admitted.includes(name)),
      ...excluded.filter((name) => servers?.includes(name) ?? true),
    ]),
  ],
});

/** The changes that update a profile, key by key so that comments survive. */
export const profileChanges = (
  { profiles }: ConfigFile,
  name: string,
  profile: Profile,
): ReadonlyArray<Change> =>
  (["servers", "excludeServers"] as const)
    .filter((key) => !isDeepStrictEqual(profiles[name]?.[key], profile[key]))
    .map((key) => ({ at: ["profiles", name, key], value: profile[key] }));

/** The clients whose profiles show a server of this name, or with `isShown` false leave it out. */
export const clientsSeeing = (
  { profiles }: ConfigFile,
  server: string,
  isShown = true,
): ReadonlyArray<string> =>
  Object.entries(profiles).flatMap(([name, profile]) =>
    isClientProfile(name) && admits(profile, server) === isShown ? [name] : [],
  );

/** Keeps these servers from every client that has a profile. */
export const hidingChanges = (
  own: ConfigFile,
  servers: ReadonlyArray<string>,
): ReadonlyArray<Change> =>
  Object.entries(own.profiles).flatMap(([name, profile]) =>
    isClientProfile(name) ? profileChanges(own, name, adjusted(profile, [], servers)) : [],
  );

/** Tells who will not see a server that the user has just added or turned on. */
export const notesOnProfiles = (file: ConfigFile, server: string): ReadonlyArray<string> => {
  const names = clientsSeeing(file, server, false);
  return names.length === 0
    ? []
    : [`These clients' profiles in ${file.document.path} leave it out: ${names.join(", ")}`];
};
