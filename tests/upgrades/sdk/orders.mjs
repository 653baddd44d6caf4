// An order book on the official TypeScript SDK: node orders.mjs stdio|stdio-2026|http|http-2026|http-sdk1 BOOK FACTOR
import { randomUUID } from "node:crypto";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { createRequire } from "node:module";
import { Readable } from "node:stream";

const require = createRequire(`${process.env.MCP_SDK_NODE}/`);
const { z } = require("zod");
const { McpServer, createMcpHandler } = require("@modelcontextprotocol/server");
const [mode, bookFile, factor] = process.argv.slice(2);
const book = {};
const save = () => writeFileSync(bookFile, JSON.stringify(book));
const answer = (value) => {
  save();
  return { content: [{ type: "text", text: JSON.stringify(value), annotations: { priority: 0.8 } }] };
};

function orders(Server = McpServer) {
  const server = new Server({ name: "orders", version: factor });
  server.registerTool("create_order", {}, () => {
    const id = randomUUID();
    book[id] = 0;
    return answer({ id });
  });
  const inputSchema = z.object({ id: z.string().meta({ "x-mcp-header": "Order" }), quantity: z.number() });
  server.registerTool("update_order", { inputSchema }, ({ id, quantity }) => {
    if (id in book) book[id] = quantity * factor;
    return answer({ ok: id in book });
  });
  return server;
}

async function withSessions() {
  const { StreamableHTTPServerTransport } = require("@modelcontextprotocol/sdk/server/streamableHttp.js");
  const transport = new StreamableHTTPServerTransport({ sessionIdGenerator: randomUUID });
  await orders(require("@modelcontextprotocol/sdk/server/mcp.js").McpServer).connect(transport);
  return (request, response) => transport.handleRequest(request, response);
}

function stateless(legacy) {
  const handler = createMcpHandler(() => orders(), { legacy });
  return async (request, response) => {
    const { method, headers } = request;
    const body = method === "POST" ? Readable.toWeb(request) : null;
    const reply = await handler.fetch(new Request(`http://127.0.0.1${request.url}`, { method, headers, body, duplex: "half" }));
    response.writeHead(reply.status, Object.fromEntries(reply.headers));
    for await (const chunk of reply.body ?? []) response.write(chunk);
    response.end();
  };
}

save();
const only2026 = mode.endsWith("2026");
if (mode.startsWith("stdio")) {
  require("@modelcontextprotocol/server/stdio").serveStdio(() => orders(), only2026 ? { legacy: "reject" } : {});
} else {
  const listener = createServer(mode === "http-sdk1" ? await withSessions() : stateless(only2026 ? "reject" : "stateless"));
  listener.listen(0, "127.0.0.1", () => console.log(listener.address().port));
}
