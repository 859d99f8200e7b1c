const LEVELS = [
  "debug",
  "info",
  "notice",
  "warning",
  "error",
  "critical",
  "alert",
  "emergency",
] as const;

export type LogLevel = (typeof LEVELS)[number];

export const LOG_MESSAGE = "notifications/message";

export const isLogLevel = (value: unknown): value is LogLevel => LEVELS.includes(value as LogLevel);

/** Whether a message of this level is for someone who wants `threshold` and above. */
export const reaches = (level: unknown, threshold: LogLevel | undefined): boolean =>
  threshold !== undefined && LEVELS.indexOf(level as LogLevel) >= LEVELS.indexOf(threshold);
