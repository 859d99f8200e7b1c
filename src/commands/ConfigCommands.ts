import { add } from "./Add.ts";
import { importCommand } from "./Import.ts";
import { install } from "./Install.ts";
import { remove } from "./Remove.ts";
import { trust } from "./Trust.ts";

export const configCommands = [importCommand, add, remove, trust, install] as const;
