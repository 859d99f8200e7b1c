// Loaded with `--import` into the suite's process, and into no other.
import { subscribe } from "node:diagnostics_channel";
import fs from "node:fs";
import http from "node:http";
import { register } from "node:module";
import { Server } from "node:net";

if (fs.globSync === undefined) register("./hooks.mjs", import.meta.url);

// The suite's mocks name no host, so they would listen on every interface. Giving `listen` one
// does not serve: it then binds a tick later, and the mocks read their port at once.
const bind = Server.prototype._listen2;
if (bind === undefined) throw new Error("On this Node the mocks cannot be kept to loopback.");
Server.prototype._listen2 = function (_address, port, _family, ...rest) {
  return bind.call(this, "127.0.0.1", port, 4, ...rest);
};

// The suite has no option for a token. It sends with `fetch`, with undici and with `node:http`.
const { SUITE_BEARER_TOKEN } = process.env;
if (SUITE_BEARER_TOKEN !== undefined) {
  const authorization = `Bearer ${SUITE_BEARER_TOKEN}`;
  subscribe("undici:request:create", ({ request }) =>
    request.addHeader("authorization", authorization),
  );
  const { request } = http;
  http.request = (...args) => request(...args).setHeader("authorization", authorization);
}
