/** Calls a capability's tools through a client, and picks the steps' lines out of each reply. */
export const toolsOf = (client, capability) => async (tool, args) => {
  const result = await client.call(`${capability}__${tool}`, args);
  return { ...result, lines: result.text.split("\n").filter((line) => /^[✓=~✗] /.test(line)) };
};
