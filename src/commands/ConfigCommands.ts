export const configCommands = [] as const;
