export const loginCommands = [] as const;
