// The parts of macOS's sandbox that run anywhere. Seatbelt itself has not been run.
import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, it } from "@effect/vitest";
import { Effect } from "effect";
import * as Egress from "../../src/native/sandbox/Egress.ts";
import { openProxy, profileOf } from "../../src/native/sandbox/Seatbelt.ts";
import { site } from "../support/Confined.ts";

const GET = `
import http.client, sys, base64
port, password, target, how = sys.argv[1:]
auth = {"Proxy-Authorization": "Basic " + base64.b64encode(("belay:" + password).encode()).decode()}
link = http.client.HTTPConnection("127.0.0.1", port)
try:
  if how == "tunnel": link.set_tunnel(target, headers=auth)
  link.request("GET", "/" if how == "tunnel" else "http://" + target + "/", headers=auth)
  reply = link.getresponse()
  print(reply.status, reply.read().decode())
except OSError as error: print(error)`;

it.live.each(["plain", "tunnel"])(
  "the proxy lets a %s request reach only what is allowed, with its password",
  (how) =>
    Effect.gen(function* () {
      const [allowed, other] = yield* Effect.promise(() =>
        Promise.all([site("allowed"), site("other")]),
      );
      const reported = [];
      const proxy = yield* openProxy(
        yield* Egress.make([`127.0.0.1:${allowed.port}`], {}, (line) => reported.push(line)),
      );
      const get = ({ port }, password = proxy.password) =>
        Effect.promise(
          async () =>
            (
              await promisify(execFile)("python3", [
                "-c",
                GET,
                proxy.port,
                password,
                `127.0.0.1:${port}`,
                how,
              ])
            ).stdout,
        );
      expect(yield* get(allowed)).toBe("200 allowed\n");
      expect(yield* get(other)).toContain("403");
      expect(yield* get(allowed, "wrong")).toContain("407");
      expect([allowed.hits, other.hits, reported]).toEqual([
        1,
        0,
        [expect.stringContaining(`["127.0.0.1:${other.port}"]`)],
      ]);
    }),
);

it("no path is part of the profile's text", () => {
  const path = '/a") (allow default) ("';
  const [flag, parameter, , profile] = profileOf([{ path, access: "read" }], []);
  expect([flag, parameter, profile.includes("allow default")]).toEqual(["-D", `P0=${path}`, false]);
});
