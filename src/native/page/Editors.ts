// Code editors keep their text to themselves, and draw only the lines in view. Their field merely takes keys.

const ROOTS = ["monaco-editor", "cm-editor", "CodeMirror", "ace_editor"];
const FIELD =
  ".native-edit-context, .cm-content, textarea.inputarea, .ace_text-input, .CodeMirror-code[contenteditable], .CodeMirror > div > textarea";
const LINES = ".view-line, .cm-line, .CodeMirror-line, .ace_line";

/** The parts of an editor that are not its text. */
export const OVERLAYS = ".suggest-widget.visible, .find-widget.visible, .cm-tooltip, .cm-panels";

interface Model {
  readonly getValue: () => string;
}

interface MonacoEditor extends Model {
  readonly getDomNode: () => Node | null;
}

interface View {
  readonly view?: { readonly state: { readonly doc: { readonly toString: () => string } } };
}

/** How to get from each kind of editor's elements to its model. */
interface Hooks {
  readonly CodeMirror?: Model;
  readonly env?: { readonly editor?: Model };
  readonly cmView?: View;
  readonly cmTile?: View;
  readonly monaco?: { readonly editor?: { readonly getEditors?: () => Array<MonacoEditor> } };
}

/** Undefined unless this is the outermost element of a code editor. */
export const fieldOfEditor = (element: Element): HTMLElement | undefined =>
  element.hasAttribute("class") && ROOTS.some((name) => element.classList.contains(name))
    ? (element.querySelector<HTMLElement>(FIELD) ?? undefined)
    : undefined;

export const linesInView = (editor: Element): Array<string> =>
  [...editor.querySelectorAll(LINES)]
    .map((line) => ({ line, top: line.getBoundingClientRect().top }))
    .toSorted((one, other) => one.top - other.top)
    .map(({ line }) => (line.textContent ?? "").replaceAll("\u00a0", " "));

/** Whether input has placed an editor's caret, now and before the last input. Autofocus leaves it at the start. */
const carets = new WeakMap<Element, { isPlaced: boolean; wasPlaced: boolean }>();

export const watchCaret = (editor: Element): void => {
  if (carets.has(editor)) return;
  const caret = { isPlaced: false, wasPlaced: false };
  carets.set(editor, caret);
  const note = ({ key = "", ctrlKey, metaKey }: Partial<KeyboardEvent>): void => {
    if (/^(Control|Meta)$/.test(key)) return;
    const isUndone = key === "u" && (ctrlKey || metaKey);
    [caret.isPlaced, caret.wasPlaced] = [isUndone ? caret.wasPlaced : true, caret.isPlaced];
  };
  for (const type of ["keydown", "pointerdown", "paste"]) editor.addEventListener(type, note, true);
};

export const isCaretPlaced = (editor: Element): boolean => carets.get(editor)?.isPlaced === true;

/** For editors with no reachable model: the text of the last select-all copy, until the next input. */
const copies = new WeakMap<Element, string>();

const bare = (text: string): string => text.replace(/[^\p{L}\p{N}]/gu, "");

export const textOfEditor = (editor: Element): string | undefined => {
  const { CodeMirror, env } = editor as Hooks;
  const { cmView, cmTile } = (fieldOfEditor(editor) ?? {}) as Hooks;
  const monaco = (globalThis as Hooks).monaco?.editor?.getEditors?.();
  const model = CodeMirror ?? env?.editor ?? monaco?.find((each) => each.getDomNode() === editor);
  const text = model?.getValue() ?? (cmTile ?? cmView)?.view?.state.doc.toString();
  if (text !== undefined) return text.replaceAll("\r\n", "\n");
  // A script may have changed it since.
  const copy = copies.get(editor);
  const letters = bare(copy ?? "");
  const lines = linesInView(editor).map(bare);
  const isCurrent =
    lines.every((line) => letters.includes(line)) && (letters === "" || lines.some(Boolean));
  return isCurrent ? copy : undefined;
};

/** Dispatches a clipboard event without touching the real clipboard. Returns whether a script handled it. */
export const sendClipboard = (
  field: Element,
  type: "copy" | "paste",
  clipboardData: DataTransfer,
): boolean =>
  !field.dispatchEvent(
    new ClipboardEvent(type, { clipboardData, bubbles: true, cancelable: true, composed: true }),
  );

export const copyFrom = (editor: Element, isAll: boolean): string => {
  const data = new DataTransfer();
  const isTaken = sendClipboard(fieldOfEditor(editor) ?? editor, "copy", data);
  const text = data.getData("text/plain").replaceAll("\r\n", "\n");
  if (isAll && isTaken) {
    // With nothing to select, an editor copies its one line and a line end.
    copies.set(editor, text === "\n" && linesInView(editor).length === 1 ? "" : text);
    const until = new AbortController();
    const forget = ({ key, ctrlKey, metaKey }: Partial<KeyboardEvent>): void => {
      const onlyMoves =
        ctrlKey || metaKey ? /^(a|u|Home|End|Control|Meta)$/ : /^(Page|Home|End|Escape)/;
      if (onlyMoves.test(key ?? "")) return;
      copies.delete(editor);
      until.abort();
    };
    for (const type of ["keydown", "paste", "cut", "drop", "input"])
      editor.addEventListener(type, forget, { capture: true, signal: until.signal });
  }
  return text;
};
