// Each line registers one built-in capability. Nothing else outside its folder names it.
export { descriptor as browser } from "./browser/Descriptor.ts";
export { descriptor as desktop } from "./desktop/Descriptor.ts";
export { descriptor as scripts } from "./scripts/Descriptor.ts";
