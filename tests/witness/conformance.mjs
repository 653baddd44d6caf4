// An MCP server on the official SDK, with what the conformance suite asks of one. It prints its port, on loopback.
import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { createRequire } from "node:module";
import { setTimeout as sleep } from "node:timers/promises";

const require = createRequire(`${process.env.MCP_CONFORMANCE}/`);
const { Server } = require("@modelcontextprotocol/sdk/server/index.js");
const { StreamableHTTPServerTransport } = require("@modelcontextprotocol/sdk/server/streamableHttp.js");
const types = require("@modelcontextprotocol/sdk/types.js");

const text = (text) => ({ type: "text", text });
const image = { type: "image", data: "AAAA", mimeType: "image/png" };
const embedded = (uri) => ({ type: "resource", resource: { uri, mimeType: "text/plain", text: "Inside." } });
const titled = [{ const: "value1", title: "First" }];
const options = ["option1", "option2"];

const elicit = (properties) => async (_, extra) => {
  const params = { message: "Please fill this in.", requestedSchema: { type: "object", properties } };
  return [text(JSON.stringify(await extra.sendRequest({ method: "elicitation/create", params }, types.ElicitResultSchema)))];
};

const thrice = (notification) => async (params, extra) => {
  for (const step of [0, 50, 100]) {
    await extra.sendNotification(notification(step, params));
    await sleep(50);
  }
  return [text("Done.")];
};

const tools = {
  test_simple_text: () => [text("Plain.")],
  test_image_content: () => [image],
  test_audio_content: () => [{ type: "audio", data: "AAAA", mimeType: "audio/wav" }],
  test_embedded_resource: () => [embedded("test://embedded-resource")],
  test_multiple_content_types: () => [text("Several."), image, embedded("test://mixed-content-resource")],
  test_error_handling: () => [text("It failed.")],
  test_tool_with_logging: thrice((step) => ({ method: "notifications/message", params: { level: "info", data: `${step}` } })),
  test_tool_with_progress: thrice((progress, { _meta }) => ({
    method: "notifications/progress",
    params: { progressToken: _meta.progressToken, progress, total: 100 },
  })),
  test_sampling: async (params, extra) => {
    const messages = [{ role: "user", content: text(params.arguments.prompt) }];
    const request = { method: "sampling/createMessage", params: { messages, maxTokens: 100 } };
    return [(await extra.sendRequest(request, types.CreateMessageResultSchema)).content];
  },
  test_elicitation: elicit({ username: { type: "string" }, email: { type: "string" } }),
  test_elicitation_sep1034_defaults: elicit({
    name: { type: "string", default: "John Doe" },
    age: { type: "integer", default: 30 },
    score: { type: "number", default: 95.5 },
    status: { type: "string", enum: ["active", "inactive", "pending"], default: "active" },
    verified: { type: "boolean", default: true },
  }),
  test_elicitation_sep1330_enums: elicit({
    untitledSingle: { type: "string", enum: options },
    titledSingle: { type: "string", oneOf: titled },
    legacyEnum: { type: "string", enum: ["opt1"], enumNames: ["First"] },
    untitledMulti: { type: "array", items: { type: "string", enum: options } },
    titledMulti: { type: "array", items: { anyOf: titled } },
  }),
};

const prompts = {
  test_simple_prompt: () => text("Plain."),
  test_prompt_with_arguments: ({ arg1, arg2 }) => text(`${arg1} and ${arg2}`),
  test_prompt_with_embedded_resource: ({ resourceUri }) => embedded(resourceUri),
  test_prompt_with_image: () => image,
};

const described = (table, more) => Object.keys(table).map((name) => ({ name, description: name, ...more }));

const handlers = {
  ListTools: () => ({ tools: described(tools, { inputSchema: { type: "object" } }) }),
  CallTool: async (params, extra) => ({
    content: await tools[params.name](params, extra),
    isError: params.name === "test_error_handling",
  }),
  ListPrompts: () => ({ prompts: described(prompts) }),
  GetPrompt: (params) => ({ messages: [{ role: "user", content: prompts[params.name](params.arguments) }] }),
  ListResources: () => ({ resources: [{ uri: "test://static-text", name: "text", description: "Some text" }] }),
  ReadResource: ({ uri }) => ({
    contents: [uri.endsWith("binary") ? { uri, mimeType: "image/png", blob: "AAAA" } : { uri, mimeType: "text/plain", text: uri }],
  }),
  Subscribe: () => ({}),
  Unsubscribe: () => ({}),
  Complete: () => ({ completion: { values: [] } }),
};

const transports = new Map();

async function connect() {
  const capabilities = { tools: {}, prompts: {}, resources: { subscribe: true }, logging: {}, completions: {} };
  const server = new Server({ name: "conformance", version: "1" }, { capabilities });
  for (const [name, handle] of Object.entries(handlers)) {
    server.setRequestHandler(types[`${name}RequestSchema`], (request, extra) => handle(request.params, extra));
  }
  const transport = new StreamableHTTPServerTransport({
    sessionIdGenerator: randomUUID,
    onsessioninitialized: (id) => transports.set(id, transport),
  });
  await server.connect(transport);
  return transport;
}

const http = createServer(async (request, response) => {
  if (!/^(localhost|127\.0\.0\.1):/.test(request.headers.host)) return response.writeHead(403).end();
  const id = request.headers["mcp-session-id"];
  const transport = id ? transports.get(id) : await connect();
  return transport ? transport.handleRequest(request, response) : response.writeHead(404).end();
});
http.listen(0, "127.0.0.1", () => console.log(http.address().port));
