// A client of `policyeval serve`. Any error means: do not run the call, do not show the output.

import type { components } from "./openapi.ts";
import { argsText, asText, denial, errorText } from "./text.ts";
import { type Connection, segment, Transport } from "./transport.ts";

export { type Connection, ServiceError } from "./transport.ts";

type Schemas = components["schemas"];
type Options<Body extends keyof Schemas> = Omit<Schemas[Body], "text">;
export type Call = Schemas["NewCall"];
export type EarlierCall = Schemas["EarlierCall"];
export type Decision = Schemas["Verdict"];
export type Reply = Schemas["Reply"];
export type ConversationOptions = Omit<Options<"NewMessage">, "turn">;

export class CallDeniedError extends Error {
  override name = "CallDeniedError";
  readonly decision: Decision;

  constructor(decision: Decision) {
    super(denial(decision));
    this.decision = decision;
  }
}

export class Client {
  readonly #transport: Transport;

  constructor(connection: Connection) {
    this.#transport = new Transport(connection);
  }

  /** The user's first message starts it. `options` are sent with each message. */
  conversation(id: string, options: ConversationOptions = {}): Conversation {
    segment(id);
    return new Conversation(this.#transport, id, options);
  }
}

class Conversation {
  readonly #transport: Transport;
  readonly id: string;
  readonly #options: ConversationOptions;

  constructor(transport: Transport, id: string, options: ConversationOptions) {
    this.#transport = transport;
    this.id = id;
    this.#options = options;
  }

  /** Only what the person really wrote. Twice in a row as one `turn`, it counts once. */
  async user(text: string, turn?: string): Promise<void> {
    await this.#send(["messages"], { ...this.#options, text, turn }, () => true);
  }

  /** Calls that ran before the guard. The same list again counts once. */
  async history(calls: EarlierCall[]): Promise<void> {
    await this.#send(["history"], { calls }, () => true);
  }

  status(): Promise<Schemas["ConversationStatus"]> {
    const isValid = (status: Schemas["ConversationStatus"]) =>
      typeof status.has_decisions === "boolean" && typeof status.judges_answers === "boolean";
    return this.#send([], undefined, isValid);
  }

  /** Something that the model reads and no call returned. Gives the text to show it. */
  async content(text: string, options: Options<"NewContent"> = {}): Promise<string> {
    return (await this.#send(["content"], { ...options, text }, hasText)).text;
  }

  /** An allowed call counts as one that may have run, until `output` or `cancel` ends it. */
  async check(call: Call): Promise<Decision> {
    segment(call.id);
    const args = typeof call.args === "string" ? call.args : argsText(call.args);
    return this.#send(["calls"], { ...call, args }, isDecision);
  }

  /** Gives the text to show to the model. */
  async output(id: string, output: unknown, { failed = false } = {}): Promise<string> {
    const body = { output: asText(output), failed };
    return (await this.#send(["calls", id, "output"], body, hasText)).text;
  }

  async cancel(id: string): Promise<void> {
    await this.#send(["calls", id, "cancel"], {}, () => true);
  }

  /** Checks a call, runs it and records it. Gives the text for the model, also of its error. */
  async run(tool: string, args: Call["args"], execute: () => unknown): Promise<string> {
    const id = crypto.randomUUID();
    const decision = await this.check({ id, tool, args });
    if (decision.outcome !== "allow") throw new CallDeniedError(decision);
    let output: string;
    try {
      output = asText(await execute());
    } catch (error) {
      return this.output(id, errorText(error), { failed: true });
    }
    return this.output(id, output);
  }

  /** Judges the model's answer. Show the reply's `text`, and only on `allow`. */
  answer(text: string, options: Options<"NewAnswer"> = {}): Promise<Reply> {
    const isValid = (reply: Reply) => isDecision(reply) && hasText(reply);
    return this.#send(["answer"], { ...options, text }, isValid);
  }

  /** After `approved`, send the same call again. */
  async approval(id: string): Promise<Schemas["ApprovalStatus"]["status"]> {
    const isValid = ({ status }: Schemas["ApprovalStatus"]) => typeof status === "string";
    return (await this.#send(["approvals", id], undefined, isValid)).status;
  }

  #send<Answer>(
    path: string[],
    body: object | undefined,
    isValid: (answer: Answer) => boolean,
  ): Promise<Answer> {
    const full = ["conversations", this.id, ...path];
    return this.#transport.send({ path: full, body, isValid });
  }
}

export type { Conversation };

function hasText({ text }: Schemas["ForTheModel"]): boolean {
  return typeof text === "string";
}

function isDecision({ outcome, rules, advice }: Decision): boolean {
  const isKnown = ["allow", "deny", "ask"].includes(outcome);
  return isKnown && Array.isArray(rules) && typeof advice === "string";
}
