const BY_TAG = new Map(
  Object.entries({
    button: "button summary",
    heading: "h1 h2 h3 h4 h5 h6",
    textbox: "textarea",
    option: "option",
    list: "ul ol menu",
    listitem: "li",
    table: "table",
    row: "tr",
    cell: "td",
    columnheader: "th",
    form: "form",
    navigation: "nav",
    main: "main",
    dialog: "dialog",
    group: "fieldset details",
    img: "img",
    iframe: "iframe frame",
    progressbar: "progress meter",
    status: "output",
    canvas: "canvas",
    video: "video",
  }).flatMap(([role, tags]) => tags.split(" ").map((tag) => [tag, role] as const)),
);

const BY_TYPE = new Map(
  Object.entries({
    button: "button submit reset image file",
    checkbox: "checkbox",
    radio: "radio",
    slider: "range",
    spinbutton: "number",
    searchbox: "search",
  }).flatMap(([role, types]) => types.split(" ").map((type) => [type, role] as const)),
);

const CONTROLS = new Set(
  "button link checkbox radio switch tab menuitem menuitemcheckbox menuitemradio option treeitem textbox searchbox spinbutton combobox listbox slider".split(
    " ",
  ),
);

const SHOWN_BY_CONTENT = new Set(
  "heading row cell gridcell columnheader rowheader listitem status alert tooltip".split(" "),
);

export const isControlRole = (role: string): boolean => CONTROLS.has(role);

/** Whether this role is named by its text, which is then not listed separately. */
export const isNamedByContent = (role: string): boolean =>
  SHOWN_BY_CONTENT.has(role) ||
  (CONTROLS.has(role) && !/box$|^(slider|spinbutton)$/.test(role)) ||
  role.endsWith("checkbox");

export const isEditingHost = (element: Element): element is HTMLElement =>
  (element.hasAttribute("contenteditable") || element.localName === "body") &&
  (element as HTMLElement).isContentEditable;

/** Empty for an element that only holds others. */
export const roleOf = (element: Element): string => {
  // Most of a long page is bare cells and boxes.
  if (!element.hasAttributes() && !/^(input|select|body)$/.test(element.localName))
    return BY_TAG.get(element.localName) ?? "";
  const written = element.getAttribute("role")?.trim().split(" ")[0];
  if (written && !/^(none|presentation|generic)$/.test(written)) return written;
  if (element instanceof HTMLInputElement) return BY_TYPE.get(element.type) ?? "textbox";
  if (element instanceof HTMLSelectElement)
    return element.multiple || element.size > 1 ? "listbox" : "combobox";
  if (element.localName === "a" && element.hasAttribute("href")) return "link";
  if (isEditingHost(element)) return "textbox";
  const role = BY_TAG.get(element.localName) ?? "";
  return written && !CONTROLS.has(role) ? "" : role;
};
