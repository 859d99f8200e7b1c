/** A caller may choose its calls' ids, so they differ only within its session. */
export const callKey = (event: { readonly sessionId: string; readonly callId: string }): string =>
  `${event.sessionId}\0${event.callId}`;
