// Every name here is a promise to keep, so there are few. docs/library.md describes them.

export { Belay } from "./layers/Belay.ts";
export { Gateway } from "./layers/Gateway.ts";
export { Timing } from "./layers/Timing.ts";
export {
  type CallError,
  ConfigError,
  ConnectionLost,
  DeadlineExceeded,
  type Delivery,
  Denied,
  InputFailed,
  Interrupted,
  InvalidArguments,
  InvalidDefinition,
  InvalidResult,
  LimitExceeded,
  NotAccepted,
  NotApproved,
  NotFound,
  ReleaseFailed,
  RuntimeClosed,
  ServerError,
  StateLost,
  Stopped,
  ToolCrashed,
  Unavailable,
  UnsupportedOutput,
} from "./protocol/Errors.ts";
export { JsonNumber } from "./protocol/JsonNumber.ts";
export { Limits } from "./protocol/Limits.ts";
export { Browser, browser } from "./services/capabilities/browser/BrowserCapability.ts";
export { defineCapability } from "./services/capabilities/code/CodeCapability.ts";
export { fromToolkit } from "./services/capabilities/code/FromToolkit.ts";
export { Output } from "./services/capabilities/code/Output.ts";
export {
  defineTool,
  type ToolContext,
  type ToolDefinition,
} from "./services/capabilities/code/Tool.ts";
export { Desktop, desktop } from "./services/capabilities/desktop/DesktopCapability.ts";
export { Journal } from "./services/observers/journal/Journal.ts";
export { lend } from "./services/integrations/lending/provider/Lend.ts";
export { LendFailed } from "./services/integrations/lending/provider/Options.ts";
export { CatalogCache } from "./services/capabilities/mcp/CatalogCache.ts";
export { mcpServer } from "./services/capabilities/mcp/McpProvider.ts";
export { login, LoginFailed, logout } from "./services/capabilities/mcp/oauth/Login.ts";
export { SignInPage } from "./services/capabilities/mcp/oauth/SignInPage.ts";
export { Approver } from "./services/runtime/Approvals.ts";
export type { Capability } from "./services/runtime/Capability.ts";
export type { BelayEvent } from "./services/runtime/Events.ts";
export { type SessionResource, sessionResource } from "./services/runtime/SessionResources.ts";
export { Telemetry } from "./services/observers/telemetry/Telemetry.ts";
