import * as Context from "effect/Context";
import * as Layer from "effect/Layer";

const KIB = 1024;
const MIB = 1024 * KIB;

export const DEFAULT_LIMITS = {
  servers: 128,
  processes: 256,
  toolsPerServer: 1024,
  resourcesPerServer: 10_000,
  catalogBytes: 4 * MIB,
  schemaBytes: 256 * KIB,
  argumentBytes: 64 * MIB,
  resultBytes: 64 * MIB,
  storedResultBytes: 256 * MIB,
  jsonDepth: 256,
  callsPerSession: 1024,
  callsInFlight: 4096,
  sessions: 4096,
  subscriptionsPerSession: 1024,
  tokenRequestsPerSecond: 10_000,
};

export type LimitName = keyof typeof DEFAULT_LIMITS;

export type LimitValues = Readonly<Record<LimitName, number>>;

/** Room in a message for what surrounds its arguments: the id, the method, the tool's name. */
export const ENVELOPE_BYTES = 4 * KIB;

/**
 * The size and count of everything that belay holds.
 *
 * @example
 * Layer.provide(tools, Limits.layer({ sessions: 100 }));
 */
export class Limits extends Context.Reference<LimitValues>("belay/Limits", {
  defaultValue: () => DEFAULT_LIMITS,
}) {
  static layer(overrides: Partial<LimitValues>): Layer.Layer<never> {
    return Layer.succeed(Limits, limitsWith(overrides));
  }
}

/** Every limit: the defaults, but for `overrides`. */
export function limitsWith(overrides: Partial<LimitValues>): LimitValues {
  return { ...DEFAULT_LIMITS, ...overrides };
}
