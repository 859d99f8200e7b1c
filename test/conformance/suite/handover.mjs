// The suite starts all its client scenarios at once. This is its "client": it hands the scenario to
// the test, which plays a few at a time, and ends when the test hangs up.
import { connect } from "node:net";

const { DRIVER_PORT, MCP_CONFORMANCE_SCENARIO, MCP_CONFORMANCE_CONTEXT = "{}" } = process.env;
const job = {
  scenario: MCP_CONFORMANCE_SCENARIO,
  url: process.argv[2],
  context: JSON.parse(MCP_CONFORMANCE_CONTEXT),
};

connect(Number(DRIVER_PORT), "127.0.0.1").end(JSON.stringify(job)).resume();
