import { expect, test } from "vitest";
import { startPostgres } from "../support/Postgres.ts";
import { compare } from "./Comparison.ts";
import { dbhub, postgres } from "./Servers.ts";
import { IDS } from "./Site.ts";

const TABLES = `drop schema if exists scratch, production, public cascade;
  ${["scratch", "production", "public"]
    .map(
      (schema) => `create schema ${schema};
      create table ${schema}.orders (id bigint primary key, price numeric);
      insert into ${schema}.orders values (${IDS[0]}, 10.50), (${IDS[1]}, 1e-30);`,
    )
    .join("\n")}`;

test.each(["raw", "modern"])(
  "DBHub: a selected schema and a temporary table are one agent's, with the %s client",
  async (client) => {
    const { url, sql } = await startPostgres();
    await compare({
      servers: () => ({ db: dbhub(url) }),
      script: async ({ agent, effect }) => {
        sql(TABLES);
        const ann = await agent("ann", { project: "common", client });
        const bob = await agent("bob", { project: "common", client: "sdk" });
        const run = (each, statement) => each.call("db.execute_sql", { sql: statement });
        for (const each of [ann, bob]) await each.look();
        await run(ann, "set search_path to scratch");
        await run(bob, "set search_path to production");
        await run(ann, "create temporary table mine as select 1 as one");
        expect(await run(bob, "select * from mine")).toContain("does not exist");
        expect(await run(ann, "select * from mine")).toContain("one");
        await run(ann, "drop table orders");
        await run(bob, `delete from orders where id = ${IDS[1]}`);
        expect(await run(bob, "select * from orders")).toContain(IDS[0]);
        await ann.call("db.search_objects", { object_type: "table", limit: "5" });
        await ann.call("db.search_objects", { object_type: "table", schema: "production" });

        const kept =
          "select table_schema from information_schema.tables where table_name = 'orders'";
        expect(effect("tables", sql(`${kept} order by 1`))).toBe("production\npublic");
        expect(effect("rows", sql("select * from production.orders"))).toBe(`${IDS[0]}|10.50`);
      },
    });
  },
);

test("PostgreSQL, on the first SDK: tables as resources, errors, and a lock that one agent holds", async () => {
  const { url, sql } = await startPostgres();
  await compare({
    servers: () => ({ pg: postgres(url) }),
    script: async ({ agent, effect }) => {
      sql(TABLES);
      const ann = await agent("ann", { project: "common" });
      const bob = await agent("bob", { project: "common", client: "sdk" });
      const query = (each, statement) => each.call("pg.query", { sql: statement });
      for (const each of [ann, bob]) await each.look();
      const uri = url.replace(":test@", "@").replace(/postgres\?.*/, "orders/schema");
      expect(await ann.request("pg", "resources/read", { uri })).toHaveProperty("result");
      expect(await query(ann, "select * from orders order by id")).toContain(IDS[0]);
      expect(await query(bob, "delete from orders")).toContain("read-only");
      await ann.call("pg.query", { sql: 5 });
      expect(await query(ann, "select pg_try_advisory_lock(1)")).toContain("true");
      expect(await query(bob, "select pg_try_advisory_lock(1)")).toContain("false");

      // This server announces no changes.
      sql("create table later (id int)");
      expect(await ann.list("resources")).toContain('"later" database schema');
      effect("rows", sql("select * from orders order by id"));
    },
  });
});
