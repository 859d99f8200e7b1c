import type { CallToolResult } from "./Mcp.ts";

/** What a result says in words. */
export const textOf = ({ content }: CallToolResult): string =>
  content.flatMap((block) => (block.type === "text" ? block.text : [])).join("\n");
