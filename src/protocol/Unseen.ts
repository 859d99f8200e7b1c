// Whatever shows as nothing or as a plain space, reorders text, or is piled on one letter.
const UNSEEN = /(?! )[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]|(?<=\p{M}{2})\p{M}/gu;

/** A model or a server reads every character of a line, so whoever approves it has to see every one. */
export const revealUnseen = (line: string, spell: (character: string) => string): string =>
  line.replace(UNSEEN, spell);
