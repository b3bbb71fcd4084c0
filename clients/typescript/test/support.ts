// tests/service/test_typescript.py starts the service, with policy.cedar, and sets the variables.

import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { Client, type Connection, type Conversation } from "../src/client.ts";

export const url = process.env.POLICYEVAL_URL;
export const key = process.env.POLICYEVAL_AGENT_KEY;

export function conversation(
  connection: Partial<Connection> = {},
  id: string = crypto.randomUUID(),
) {
  return new Client({ url, key, retries: 0, ...connection }).conversation(id);
}

export async function approve(id: string | null | undefined, approved = true) {
  const response = await fetch(`${url}/v1/approvals/${encodeURIComponent(String(id))}`, {
    method: "POST",
    headers: {
      authorization: `Bearer ${process.env.POLICYEVAL_APPROVER_KEY}`,
      "content-type": "application/json",
    },
    body: JSON.stringify({ approved }),
  });
  if (!response.ok) throw new Error(await response.text());
}

/** Whether the service counts exactly so many calls. The policy has a rule for this. */
export async function hasCalls(chat: Conversation, n: number): Promise<boolean> {
  const call = { id: "count", tool: "get_most_recent_transactions", args: { n } };
  const isAllowed = (await chat.check(call)).outcome === "allow";
  if (isAllowed) await chat.cancel("count");
  return isAllowed;
}

type Handler = (request: IncomingMessage, body: string, response: ServerResponse) => unknown;

export async function listen(handle: Handler) {
  const server = createServer(async (request, response) => {
    await handle(request, await text(request), response);
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  server.on("connection", (socket) => socket.unref());
  const stop = () => server.close().closeAllConnections();
  return { url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, stop };
}

/** Stands before the service. `spoil` may answer in its place, after the service has. */
export function proxy(spoil: (path: string, response: ServerResponse) => unknown) {
  return listen(async ({ url: path = "", method, headers }, body, response) => {
    const names = ["authorization", "content-type", "idempotency-key"];
    const passed = Object.fromEntries(names.map((name) => [name, String(headers[name])]));
    const answer = await fetch(url + path, { method, headers: passed, body: body || null });
    const answered = await answer.text();
    if (!spoil(path, response)) response.writeHead(answer.status).end(answered);
  });
}

export type Turn = { text?: string; calls?: [string, object][]; id?: string; finish?: string };

/** A model that says its turns in order, and then "Done.". Each turn's ids begin at `call_0`. */
export async function scripted(turns: Turn[]) {
  const prompts: string[] = [];
  const server = await listen((_, body, response) => {
    const { messages, stream } = JSON.parse(body);
    const { text = "", calls = [], id, finish } = turns[prompts.length] ?? { text: "Done." };
    prompts.push(JSON.stringify(messages));
    const tool_calls = calls.map(([name, args], index) => ({
      index,
      id: id ?? `call_${index}`,
      type: "function",
      function: { name, arguments: JSON.stringify(args) },
    }));
    const finish_reason = finish ?? (calls.length ? "tool_calls" : "stop");
    if (!stream) {
      const message = { role: "assistant", content: text, tool_calls };
      return response.end(JSON.stringify({ choices: [{ message, finish_reason }] }));
    }
    const words = (text.match(/.{1,7}/gs) ?? []).map((content) => ({ delta: { content } }));
    const choices = [...words, { delta: { tool_calls } }, { delta: {}, finish_reason }];
    response.setHeader("content-type", "text/event-stream");
    response.end(choices.map((one) => `data: ${JSON.stringify({ choices: [one] })}\n\n`).join(""));
  });
  const model = createOpenAICompatible({ name: "scripted", baseURL: server.url })("model");
  return { model, prompts };
}
