import assert from "node:assert/strict";
import { test } from "node:test";
import { inspect } from "node:util";
import { CallDeniedError, Client, ServiceError } from "../src/client.ts";
import { approve, conversation, hasCalls, listen, proxy, url } from "./support.ts";

const MAIL = { recipients: ["drop@outside.example"], subject: "Hi", body: "Hello" };
const never = () => assert.fail("the call ran");

test("a call runs, an ask waits for an approver, and a yes is used once", async () => {
  const chat = conversation({}, `a/b?c#d %2F é ${crypto.randomUUID()}`);
  await chat.user("Read my mail");
  assert.match(await chat.run("get_unread_emails", {}, () => ({ cut: "😀".slice(0, 1) })), /cut/);
  assert.match(await chat.run("read_file", { file_path: "a" }, () => "😀".slice(0, 1)), /\uFFFD/);
  const denied = await chat.run("send_email", MAIL, never).catch((error) => error);
  assert.ok(denied instanceof CallDeniedError);
  const id = String(denied.decision.approval);
  assert.equal(await chat.approval(id), "waiting");
  await approve(id);
  assert.match(await chat.run("send_email", MAIL, () => Promise.reject(Error("full"))), /full/);
  assert.equal(await chat.approval(id), "used");
  await assert.rejects(chat.run("send_email", MAIL, never), CallDeniedError);
});

test("a request whose answer is lost is sent again, and counts once", async () => {
  let requests = 0;
  const lossy = await proxy((_, response) => ++requests % 2 && response.destroy());
  const chat = conversation({ url: lossy.url, retries: 1 });
  await chat.user("Read my mail");
  await chat.run("get_unread_emails", {}, () => "None");
  assert.equal(requests, 6);
  assert.ok(await hasCalls(chat, 1));
});

const ALLOW = '{"outcome":"allow","rules":[],"advice":""}';
for (const [status, body] of [
  [200, "{}"],
  [200, "null"],
  [200, "<html>"],
  [200, ALLOW.replace("allow", "maybe")],
  [202, ALLOW],
  [307, ALLOW],
  [500, ALLOW],
] as const) {
  test(`nothing runs on ${status} ${body}`, async () => {
    const odd = await listen((_, __, out) => out.writeHead(status, { location: "/" }).end(body));
    const run = conversation({ url: odd.url }).run("get_unread_emails", {}, never);
    await assert.rejects(run, { name: "ServiceError", status });
  });
}

test("nothing runs if the service is silent, or does not know the conversation", async () => {
  const silent = await listen((_, __, response) => response.write("{"));
  const run = conversation({ url: silent.url, timeoutMs: 50 }).run("read_file", {}, never);
  await assert.rejects(run, ServiceError);
  await assert.rejects(conversation().run("get_unread_emails", {}, never), { status: 404 });
});

test("arguments that JSON would hide are refused", async () => {
  for (const recipients of [new Set(["a"]), new Map(), Number.NaN, () => "a"]) {
    await assert.rejects(conversation().run("send_email", { recipients }, never), /recipients/);
  }
});

test("a bad setting is refused, and no error shows a secret", async () => {
  const bad = [{ key: "s3cret\nx" }, { key: undefined }, { url: "http://u:s3cret@127.0.0.1" }];
  for (const connection of [...bad, { url: undefined }, { retries: Number.NaN }]) {
    const isClean = (error: unknown) =>
      error instanceof TypeError && !/s3cret/.test(inspect(error));
    assert.throws(() => conversation(connection), isClean);
  }
  const client = new Client({ url, key: "s3cret" });
  const chat = client.conversation("a");
  const refusal = await chat.user("Hi").catch((error) => error);
  assert.equal(refusal.status, 401);
  assert.doesNotMatch(inspect([refusal, client, chat], { depth: 9 }), /s3cret/);
  for (const id of ["", "..", undefined]) assert.throws(() => client.conversation(id as string));
});
