import x11 from "x11";

export const KEYSYM = {
  tab: 0xff09,
  return: 0xff0d,
  escape: 0xff1b,
  shift: [0xffe1, 0xffe2],
  control: [0xffe3, 0xffe4],
  /** Meta is what Alt becomes under Shift. */
  alt: [0xffe9, 0xffea, 0xffe7, 0xffe8],
};

const UNICODE = 0x01000000;

export const ofCharacter = (character: string): number | undefined => {
  if (character === "\n" || character === "\r") return KEYSYM.return;
  if (character === "\t") return KEYSYM.tab;
  const code = character.codePointAt(0);
  if (code === undefined || /[\p{Control}\p{Surrogate}]/u.test(character)) return undefined;
  return code < 0x100 ? code : UNICODE + code;
};

/** By its X name, or as one character. */
export const ofKey = (key: string): number | undefined =>
  Array.from(key).length === 1 ? ofCharacter(key) : x11.keySyms[`XK_${key}`]?.code;
