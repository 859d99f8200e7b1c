// The same tasks, each in the fewest calls that a server's tools allow to an agent that knows the page
// only from their replies.

const TEXTS = { Name: "Zoe", Email: "zoe@example.com", Password: "hunter2", About: "Hello" };

/** `use` gives a reply's text, and notes its size in `replies`. */
const client = ({ request }, prefix) => {
  const replies = [];
  const use = async (tool, args, wanted = "") => {
    const { result, error } = await request("tools/call", { name: prefix + tool, arguments: args });
    const text = error?.message ?? result.content.map((block) => block.text).join("\n");
    if (error || result.isError || !text.includes(wanted))
      throw new Error(`${tool}: ${text.slice(0, 600)}`);
    replies.push(Buffer.byteLength(text));
    return text;
  };
  return { replies, use };
};

const shows = (name) => ({ selector: { name }, exists: true });
const has = (name, field, equals) => ({ selector: { name }, field, equals });

export const belayAgent = (server, origin) => {
  const { replies, use } = client(server, "browser__");
  const openForm = () => use("open", { url: `${origin}/form` }, "Create account");
  const step = (kind, name, expect, more) => ({ kind, selector: { name }, expect, ...more });
  return {
    replies,
    openForm,
    signUp: async () => {
      await openForm();
      const filled = (name, value) =>
        name === "Password" ? has(name, "description", "filled") : has(name, "value", value);
      const steps = [
        ...Object.entries(TEXTS).map(([name, value]) =>
          step("setValue", name, filled(name, value), { value }),
        ),
        step("select", "Country", has("Country", "value", "Japan"), { option: "Japan" }),
        step("click", "I agree", has("I agree", "checked", true)),
        step("click", "Create account", shows("Welcome aboard")),
      ];
      await use("act", { steps }, "Welcome aboard");
    },
    openTable: async () => {
      await use("open", { url: `${origin}/table` });
      const [, ref] = /(e\d+) button "Close"/.exec(await use("look", { query: "Customer 1987" }));
      let count = 0;
      return () => {
        const steps = [{ kind: "click", selector: { ref }, expect: shows(`Closed ${++count}`) }];
        return use("act", { steps }, "✓ click — verified");
      };
    },
  };
};

export const peerAgent = (server, origin) => {
  const { replies, use } = client(server, "browser_");
  // It writes an action's snapshot to a file, so seeing the page takes a call.
  const open = async (path, wanted) => {
    await use("navigate", { url: origin + path });
    return use("snapshot", {}, wanted);
  };
  const openForm = () => open("/form", "Create account");
  const refIn = (text, element) => new RegExp(`${element}.*?\\[ref=(\\w+)\\]`).exec(text)[1];
  return {
    replies,
    openForm,
    signUp: async () => {
      const form = await openForm();
      const fields = [
        ...Object.entries(TEXTS).map(([name, value]) => ["textbox", name, value]),
        ["combobox", "Country", "Japan"],
        ["checkbox", "I agree", "true"],
      ].map(([type, name, value]) => ({
        type,
        name,
        value,
        target: refIn(form, `${type} "${name}"`),
      }));
      await use("fill_form", { fields });
      await use("click", { target: refIn(form, 'button "Create account"') });
      await use("snapshot", {}, "Welcome aboard");
    },
    openTable: async () => {
      const table = await open("/table", "Customer 1987");
      const target = refIn(table.slice(table.indexOf("Customer 1987")), 'button "Close"');
      return () => use("click", { target });
    },
  };
};
