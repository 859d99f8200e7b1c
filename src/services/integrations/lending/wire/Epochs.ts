// Maka raises its compatibility epoch for a change to any part of its protocol, and takes only its own.
// Within this range a lender's frames differ in nothing but what `featuresOf` gives.

export const KNOWN_EPOCHS = { oldest: 24, newest: 107 } as const;

export const isKnownEpoch = (epoch: number | undefined): epoch is number =>
  epoch !== undefined && epoch >= KNOWN_EPOCHS.oldest && epoch <= KNOWN_EPOCHS.newest;

/** The last at which a hello says what kind of client it is from. Up to it, a host hangs up on one that does not. */
export const LAST_WITH_SURFACE = 27;

export const featuresOf = (
  epoch: number,
): Readonly<Record<"surface" | "progress" | "evidence", boolean>> => ({
  surface: epoch <= LAST_WITH_SURFACE,
  progress: epoch >= 39,
  evidence: epoch >= 86,
});
