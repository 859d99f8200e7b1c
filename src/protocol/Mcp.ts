import type {
  CallToolResult,
  Prompt,
  Resource,
  ResourceTemplateType,
  Tool,
} from "@modelcontextprotocol/client";

// Types only: loading the SDK's schemas would double the time that belay takes to start.
export type {
  CallToolResult,
  GetPromptResult,
  ReadResourceResult,
  Tool,
  ToolAnnotations,
  Transport as McpTransport,
} from "@modelcontextprotocol/client";

export const IMPLEMENTATION = { name: "belay", version: "0.1.0" } as const;

/** The revision with no handshake: each request says what its client is and can do. */
export const MODERN_REVISION = "2026-07-28";

/** The revisions that begin with `initialize`, newest first. */
export const LEGACY_REVISIONS = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05"] as const;

export const REVISIONS = [MODERN_REVISION, ...LEGACY_REVISIONS] as const;

export type Revision = (typeof REVISIONS)[number];

export type Era = "modern" | "legacy";

export const asLegacyRevision = (value: unknown): Revision | undefined =>
  LEGACY_REVISIONS.find((revision) => revision === value);

export const CANCELLED = "notifications/cancelled";
export const PROGRESS = "notifications/progress";
export const RESOURCE_UPDATED = "notifications/resources/updated";

export interface Progress {
  readonly progress: number;
  readonly total?: number | undefined;
  readonly message?: string | undefined;
}

/** All that a capability offers, under the keys that MCP's list results use. */
export interface Listing {
  readonly tools: ReadonlyArray<Tool>;
  readonly resources: ReadonlyArray<Resource>;
  readonly resourceTemplates: ReadonlyArray<ResourceTemplateType>;
  readonly prompts: ReadonlyArray<Prompt>;
}

export type ListKind = keyof Listing;

interface ListSpec {
  readonly method: string;
  /** The server capability that announces the list, and names its change notification. */
  readonly feature: "tools" | "resources" | "prompts";
  /** The field that tells one item from another. */
  readonly key: string;
}

export const LISTS: Readonly<Record<ListKind, ListSpec>> = {
  tools: { method: "tools/list", feature: "tools", key: "name" },
  resources: { method: "resources/list", feature: "resources", key: "uri" },
  resourceTemplates: {
    method: "resources/templates/list",
    feature: "resources",
    key: "uriTemplate",
  },
  prompts: { method: "prompts/list", feature: "prompts", key: "name" },
};

export const LIST_KINDS = Object.keys(LISTS) as ReadonlyArray<ListKind>;

/** The key by which `subscriptions/listen` asks for a list's changes. */
export const changeFilter = (kind: ListKind): string => `${LISTS[kind].feature}ListChanged`;

export const changeNotification = (kind: ListKind): string =>
  `notifications/${LISTS[kind].feature}/list_changed`;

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

/** The text blocks of a result, joined. */
export const textOf = ({ content }: CallToolResult): string =>
  content.flatMap((block) => (block.type === "text" ? block.text : [])).join("\n");

/** Whether its server says that a tool changes nothing. */
export const isReadOnly = (tool: Tool): boolean => tool.annotations?.readOnlyHint === true;
