import { expect, test } from "vitest";
import { statuses, usePages } from "../../../support/Pages.ts";
import { button, click, has, key, set, shows, type } from "../../../support/Steps.ts";

const begin = usePages();

test("every character comes with its key events, in any script", async () => {
  const { show, act } = await begin();
  const { expectTold } =
    await show(`<input aria-label="Name" onkeydown="(window.down ??= []).push(event.key)"
    onkeyup="(window.up ??= []).push(event.key)"><button onclick="tell(down.join('') + '|' + up.join(''))">Tell</button>`);
  const reply = await act(
    set("Name", "A é"),
    type("Name", "林😀", has("Name", "value", "A é林😀")),
  );
  expect(statuses(reply)).toEqual(["✓ setValue — verified", "✓ typeText — verified"]);
  await act(click("Tell"));
  await expectTold().toEqual(["A é林😀|A é林😀"]);
});

test("a line end reaches a rich editor as a key, and sends no chat's message", async () => {
  const { show, act } = await begin();
  const { expectTold } = await show(`<div contenteditable role="textbox" aria-label="Message"
    onkeydown="if (event.key === 'Enter') tell(event.shiftKey ? 'line' : 'sent')"></div>`);
  const reply = await act(type("Message", "a\r\nb", has("Message", "value", "a\nb")));
  expect(statuses(reply)).toEqual(["✓ typeText — verified"]);
  await expectTold().toEqual(["line"]);
});

// It draws one line, focuses itself, and gives its text to nothing but the clipboard.
const codeEditor = (selectsAll = true) => `<div class="monaco-editor">
  <textarea class="inputarea" aria-label="Code" autofocus></textarea><div class="view-line">one</div></div>
  <script>
    let text = "one\\ntwo\\n", range = [0, 0], earlier;
    const field = document.querySelector("textarea");
    ${selectsAll ? "" : `field.parentNode.CodeMirror = { getValue: () => text };`}
    field.onkeydown = ({ key, ctrlKey }) => {
      if (!ctrlKey) return;
      if (key === "a") [earlier, range] = [range, [0, ${selectsAll ? "text.length" : 3}]];
      if (key === "u") range = earlier;
      if (key === "End" || key === "Home") range = Array(2).fill(key === "End" ? text.length : 0);
    };
    field.oncopy = (event) => (event.clipboardData.setData("text/plain", text.slice(...range)), false);
    field.onpaste = ({ clipboardData }) => {
      const piece = clipboardData.getData("text/plain");
      tell(text = text.slice(0, range[0]) + piece + text.slice(range[1]));
      range = Array(2).fill(range[0] + piece.length);
      field.nextSibling.textContent = text.split("\\n")[0];
      return false;
    };
  </script>`;

test("a code editor is read whole, added to at its end or its caret, and replaced whole", async () => {
  const { show, use, act } = await begin();
  const { expectTold } = await show(codeEditor());
  expect((await use("read", { selector: { name: "Code" } })).text).toContain("```\none\ntwo\n");
  await act(type("Code", "end"));
  await act(key("ctrl+Home"));
  await act(type("Code", "top "));
  expect(statuses(await act(set("Code", "new")))).toEqual(["✓ setValue — verified"]);
  await expectTold().toEqual(["one\ntwo\nend", "top one\ntwo\nend", "new"]);
});

test("an editor that does not select all of its text is not written to", async () => {
  const { show, act } = await begin();
  const { told } = await show(codeEditor(false));
  expect(statuses(await act(set("Code", "new")))).toEqual(["✗ setValue — refused"]);
  expect(told).toEqual([]);
});

test("a value that is dropped on blur is reported, and the button is not pressed", async () => {
  const { show, act } = await begin();
  const { told } = await show(`<input aria-label="Day" onblur="this.value = ''">
    <button onclick="tell('saved'); this.after('Saved')">Save</button>`);
  const reply = await act(set("Day", "31 June"), click("Save", shows("Saved")));
  expect(statuses(reply)).toEqual(["~ setValue — undone", "~ click — interrupted"]);
  expect(told).toEqual([]);
});

test("a value that a later step undoes ends the batch", async () => {
  const { show, act } = await begin();
  const { told } =
    await show(`<input id="city" aria-label="City"><input aria-label="Country" oninput="city.value = ''">
    <button onclick="tell('saved')">Save</button>`);
  const reply = await act(set("City", "Lyon"), set("Country", "FR"), click("Save", shows("Saved")));
  expect(statuses(reply)).toEqual(["~ setValue — undone", "✓ setValue — verified"]);
  expect(reply.text).toContain('after step 2 the value of the textbox "City" is ""');
  expect(told).toEqual([]);
});

test.each([
  ["is sent by its button", [click("Add", shows("milk"))]],
  ["is sent by Enter", [key("Enter", shows("milk"))]],
])("a field that is emptied as it %s has not been undone", async (_, steps) => {
  const { show, act } = await begin();
  await show(`<form onsubmit="list.innerHTML = '<li>' + item.value; item.value = ''; return false">
    <input id="item" aria-label="Item"><button>Add</button></form><ul id="list"></ul>`);
  const { lines } = await act(set("Item", "milk"), ...steps);
  expect(lines.map(([mark]) => mark)).toEqual(["✓", "✓"]);
});

test("a change that the page takes back when its server refuses is reported", async () => {
  const { show, act } = await begin();
  await show(
    `<button aria-pressed="false" onclick="this.textContent = 'Liked'; fetch('/like').then(() => this.textContent = 'Like')" id="like">Like</button>`,
    { "/like": (response) => setTimeout(() => response.writeHead(500).end(), 700) },
  );
  const reply = await act(click(button("Like"), has({ automationId: "like" }, "name", "Liked")));
  // On a slow machine the first reading may come too late to see it.
  expect(statuses(reply)[0]).toMatch(/^(~ click — undone|✗ click — unmet)$/);
});

test("an editor that catches a paste in a hidden field gets the text once", async () => {
  const { show, act } = await begin();
  const { expectTold } =
    await show(`<div id="body" contenteditable role="textbox" aria-label="Body">old</div>
    <div id="bin" contenteditable style="opacity: 0"></div><script>
    body.onpaste = ({ clipboardData }) => {
      const text = clipboardData.getData("text/plain");
      bin.focus();
      queueMicrotask(() => {
        body.focus();
        body.textContent = bin.textContent || text;
        getSelection().collapse(body, 1);
        setTimeout(() => tell(body.textContent), 300);
      });
    };
  </script>`);
  await act(set("Body", "new"));
  await expectTold().toEqual(["new"]);
});
