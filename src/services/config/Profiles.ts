import { nearest } from "../../internal/Format.ts";
import type { Policies, PolicyRule } from "../runtime/Policy.ts";
import type { Profile } from "./ConfigSchema.ts";

export type Profiles = Readonly<Record<string, Profile>>;

/** A profile as it is used: with the policy of each file that has it, and their variables expanded. */
export interface MergedProfile extends Omit<Profile, "policy"> {
  readonly policies?: Policies;
}

export type MergedProfiles = Readonly<Record<string, MergedProfile>>;

/** Whether a client with this profile sees a server, the browser, the desktop or what a lender offers. */
export const admits = ({ servers, excludeServers = [] }: Profile, name: string): boolean =>
  (servers?.includes(name) ?? true) && !excludeServers.includes(name);

/** The profile that admits only what both do. */
const intersect = (one: MergedProfile, other: MergedProfile): MergedProfile => {
  const servers = (one.servers ?? other.servers)?.filter((name) => admits(other, name));
  const excludeServers = [...(one.excludeServers ?? []), ...(other.excludeServers ?? [])];
  const toolPrefix = other.toolPrefix ?? one.toolPrefix;
  const policies = [...(one.policies ?? []), ...(other.policies ?? [])];
  return {
    ...(servers && { servers }),
    excludeServers,
    ...(toolPrefix !== undefined && { toolPrefix }),
    ...((one.readOnly === true || other.readOnly === true) && { readOnly: true }),
    ...(policies.length > 0 && { policies }),
  };
};

export const profileNamed = <A>(
  profiles: Readonly<Record<string, A>>,
  name: string,
): A | undefined => (Object.hasOwn(profiles, name) ? profiles[name] : undefined);

/** Where several files have a profile of one name, each narrows it. */
export const mergeProfiles = (files: ReadonlyArray<MergedProfiles>): MergedProfiles => {
  const merged = new Map<string, MergedProfile>();
  for (const [name, profile] of files.flatMap((profiles) => Object.entries(profiles)))
    merged.set(name, intersect(merged.get(name) ?? {}, profile));
  return Object.fromEntries(merged);
};

interface Narrowable<Server> {
  readonly servers: ReadonlyMap<string, Server>;
  readonly profile: MergedProfile;
}

/** A configuration with only the servers that a profile admits. */
export const narrowed = <A extends Narrowable<unknown>>(config: A, profile: MergedProfile): A => ({
  ...config,
  servers: new Map([...config.servers].filter(([name]) => admits(profile, name))),
  profile: intersect(config.profile, profile),
});

/** A profile only narrows, so its rules are judged apart from the configuration's own. */
export const policiesOf = (config: {
  readonly policy: ReadonlyArray<PolicyRule>;
  readonly profile: MergedProfile;
}): Policies => [config.policy, ...(config.profile.policies ?? [])];

export const noSuchProfile = (profiles: Profiles, name: string, path: string): string => {
  const names = Object.keys(profiles);
  const near = nearest(name, names);
  const hint =
    near !== undefined
      ? `Did you mean "${near}"?`
      : names.length > 0
        ? `The profiles are: ${names.join(", ")}`
        : 'Add it under "profiles"';
  return `${path} has no profile "${name}". ${hint}`;
};

/** Only near misses, because a profile may name a lender's server, or another project's. */
export const misspeltServers = (
  profiles: Profiles,
  known: ReadonlyArray<string>,
): ReadonlyArray<string> =>
  Object.entries(profiles).flatMap(([profile, { servers = [], excludeServers = [] }]) =>
    [...servers, ...excludeServers].flatMap((name) => {
      const near = known.includes(name) ? undefined : nearest(name, known);
      return near === undefined || servers.includes(near) || excludeServers.includes(near)
        ? []
        : `The profile "${profile}" names "${name}", which is no server. Did you mean "${near}"?`;
    }),
  );
