/** The numbers of AT-SPI's roles that say more than their ARIA names do. */
export const ROLE = { password: 40, popupMenu: 41, scrollPane: 49, tooltip: 64, window: 69 };

const NUMBERS: Record<string, ReadonlyArray<number>> = {
  alert: [2, 101],
  article: [109],
  blockquote: [105],
  button: [43, 62, 129],
  canvas: [6, 18],
  cell: [56],
  checkbox: [7],
  columnheader: [10, 57],
  combobox: [11],
  dialog: [9, 16, 19, 22],
  document: [82, 92, 93, 94, 95, 96],
  form: [87],
  treegrid: [66],
  group: [99],
  heading: [83],
  img: [3, 26, 27],
  link: [88],
  list: [31],
  listbox: [98],
  listitem: [32],
  log: [111],
  menu: [33, ROLE.popupMenu],
  menubar: [34],
  menuitem: [35, 59],
  menuitemcheckbox: [8],
  menuitemradio: [45],
  meter: [103],
  paragraph: [73],
  progressbar: [42],
  radio: [44],
  region: [ROLE.scrollPane],
  row: [90],
  rowheader: [47, 58],
  scrollbar: [48],
  separator: [50],
  slider: [15, 51],
  spinbutton: [52],
  status: [54, 102],
  switch: [130],
  tab: [37],
  table: [55],
  tablist: [38],
  terminal: [60],
  text: [1, 29, 81, 116],
  textbox: [ROLE.password, 61, 77, 79],
  toolbar: [63],
  tooltip: [ROLE.tooltip],
  tree: [65],
  treeitem: [91],
};

const NAMES = new Map(
  Object.entries(NUMBERS).flatMap(([name, numbers]) =>
    numbers.map((each) => [each, name] as const),
  ),
);

export const ariaRole = (role: number): string => NAMES.get(role) ?? "generic";

const among = (names: string): ((role: string) => boolean) => {
  const set = new Set(names.split(" "));
  return (role) => set.has(role);
};

/** Roles with no value and no useful action. */
export const isInert = among("generic group region separator toolbar menubar status");

/** Roles that usually take their name from a label beside them. */
export const isLabelled = among(
  "textbox combobox spinbutton slider switch checkbox progressbar meter table treegrid tree list listbox",
);

export const holdsText = among("textbox spinbutton terminal paragraph text");

/** Roles that a left click selects. Their `activate` action is a double click. */
export const isItem = among("cell row listitem treeitem tab");

/** Roles that scroll. Qt has no scroll panes, so its lists and tables are among them. */
export const scrolls = among("region list listbox table treegrid tree document");

export const mayBeView = among("generic canvas region list listbox table tree treegrid document");

/** Roles whose name is written on the control. */
export const isCaptioned = among(
  "button checkbox radio switch tab link option listitem menuitem menuitemcheckbox menuitemradio",
);
