import { beforeEach, inject, onTestFinished } from "vitest";
import { servePages } from "../fixtures/pages/server.mjs";
import { toolsOf } from "./Tools.ts";
import { Workspace } from "./Workspace.ts";

/** Gives each test of a file its own pages and its own `belay serve`. */
export const usePages = () => {
  beforeEach(({ skip }) => skip(!inject("hasDesktop")));
  return async (settings = {}, rest = {}) => {
    const { origin, deeds, stop } = await servePages();
    onTestFinished(stop);
    const workspace = new Workspace().configure({
      browser: { enabled: true, ...settings },
      ...rest,
    });
    const client = await workspace.serve();
    // A browser that is killed goes on writing to its profile for a moment.
    onTestFinished(() => client.child.stdin.end() && client.child.ended);
    const use = toolsOf(client, "browser");
    return {
      workspace,
      client,
      origin,
      deeds,
      use,
      open: (path, more) => use("open", { url: origin + path, ...more }),
      look: (more) => use("look", more),
      act: (...steps) => use("act", { steps }),
    };
  };
};

export const statuses = ({ lines }) => lines.map((line) => line.replace(/:.*/, ""));
