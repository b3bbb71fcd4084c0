// Each text is on record before the model reads it, and is read as the service gives it back.

import { createHash } from "node:crypto";
import type { ModelMessage, ToolResultPart, wrapLanguageModel } from "ai";
import type { Conversation, EarlierCall } from "../client.ts";
import { asText, errorText } from "../text.ts";

export type Model = ReturnType<typeof wrapLanguageModel>;
type Prompt = Parameters<Model["doGenerate"]>[0]["prompt"];
type Part = Exclude<Prompt[number]["content"], string>[number];
type MessagePart = Exclude<ModelMessage["content"], string>[number];
type Output = Extract<Part, { type: "tool-result" }>["output"];

export class Reader {
  readonly conversation: Conversation;
  hasBegun = false;
  /** What this run has recorded. Of earlier runs, the service knows. */
  #shown = new Map<string, string>();

  constructor(conversation: Conversation) {
    this.conversation = conversation;
  }

  /** Only the last message is the user's: a summary may stand in that role too. */
  async begin(messages: ModelMessage[], given: string | null | undefined) {
    this.#shown = new Map();
    const last = messages.at(-1);
    const text = given !== null && last?.role === "user" ? (given ?? joined(last.content)) : "";
    const calls = endedCalls(messages);
    if (last?.role === "tool") await this.resume();
    else if (calls.length || !text) await this.conversation.user("");
    if (calls.length && !(await this.conversation.status()).has_decisions) {
      await this.conversation.history(calls);
    }
    if (text) {
      // The same messages again are a retry, which must not start a message's limits afresh.
      await this.conversation.user(text, digest([messages, text]));
      await this.own(text);
    }
    this.hasBegun = true;
  }

  /** For a sub-agent, whose task is content in a conversation that is under way. */
  join(): void {
    this.hasBegun = true;
  }

  /** Sends the options, since a role may be gone by now. It never starts a conversation. */
  async resume(): Promise<void> {
    await this.conversation.status();
    await this.conversation.user("");
  }

  /** The user's or the model's own words, which are no content when they come again. */
  async own(text: string): Promise<void> {
    if (text) await this.conversation.content(text, { is_own: true });
    this.#shown.set(text, text);
  }

  /** Ends a call with what it gave or threw, and passes that on. */
  async output(id: string, result: unknown, render: (output: unknown) => Promise<string>) {
    let output: unknown;
    let text: string;
    try {
      output = await result;
      text = await render(output);
    } catch (error) {
      await this.#end(id, errorText(error), true);
      throw error;
    }
    await this.#end(id, text, false);
    return output;
  }

  async read(prompt: Prompt): Promise<Prompt> {
    const read = [];
    for (const message of prompt) {
      if (message.role === "system") read.push(message);
      else {
        const separator = message.role === "assistant" ? "" : "\n";
        read.push({ ...message, content: await this.#readParts(message.content, separator) });
      }
    }
    return read as Prompt;
  }

  async #end(id: string, text: string, failed: boolean): Promise<void> {
    try {
      this.#shown.set(text, await this.conversation.output(id, text, { failed }));
    } catch (cause) {
      throw new Error("The call ran. Its output is withheld: it could not be recorded.", { cause });
    }
  }

  async #show(text: string): Promise<string> {
    if (!text) return text;
    const shown =
      this.#shown.get(text) ?? (await this.conversation.content(text, { if_new: true }));
    this.#shown.set(text, shown);
    return shown;
  }

  async #readParts(parts: Part[], separator: string): Promise<Part[]> {
    const text = joined(parts, separator);
    const shown = await this.#show(text);
    const read: Part[] = [];
    for (const part of shown === text ? parts : withText(parts, shown)) {
      if (part.type === "tool-result") {
        read.push({ ...part, output: await this.#readOutput(part.output) });
      } else {
        const attached = attachedText(part);
        const shown = await this.#show(attached);
        read.push(shown === attached ? part : { type: "text", text: shown });
      }
    }
    return read;
  }

  async #readOutput(output: Output): Promise<Output> {
    // Its reason is a rule's advice or the user's answer, and no tool has run.
    if (output.type === "execution-denied") return output;
    if (output.type === "content") {
      return { ...output, value: await this.#readParts(output.value as Part[], "\n") } as Output;
    }
    const text = outputText(output);
    const value = await this.#show(text);
    const type = output.type.startsWith("error") ? "error-text" : "text";
    return value === text ? output : { ...output, type, value };
  }
}

export function outputText(output: ToolResultPart["output"] | Output): string {
  if (output.type === "execution-denied") return output.reason ?? "";
  return output.type === "content" ? joined(output.value) : asText(output.value);
}

export function joined(parts: string | { type: string; text?: string }[], separator = "\n") {
  if (typeof parts === "string") return parts;
  return parts.flatMap((part) => (part.type === "text" && part.text) || []).join(separator);
}

/** Puts one text where the first of several stood. */
export function withText<P extends { type: string }>(parts: P[], text: string) {
  const first = parts.findIndex((part) => part.type === "text");
  const others = parts.filter((part) => part.type !== "text");
  return [...others.slice(0, first), { type: "text" as const, text }, ...others.slice(first)];
}

function attachedText(part: Part): string {
  if (part.type !== "file") return "";
  const { data, mediaType } = part;
  if (data.type === "text") return data.text;
  if (data.type !== "data" || !/^text\b|[/+](json|xml|yaml)\b/i.test(mediaType)) return "";
  const bytes = typeof data.data === "string" ? Buffer.from(data.data, "base64") : data.data;
  return new TextDecoder().decode(bytes);
}

/** Those with a result, unless that is the SDK's denial. */
function endedCalls(messages: ModelMessage[]): EarlierCall[] {
  const inputs = new Map<string, unknown>();
  return partsOf(messages).flatMap((part) => {
    if (part.type === "tool-call") inputs.set(part.toolCallId, part.input);
    if (part.type !== "tool-result" || part.output.type === "execution-denied") return [];
    if (!inputs.has(part.toolCallId)) return [];
    return {
      model_id: digest(part.toolCallId),
      tool: part.toolName,
      args: asText(inputs.get(part.toolCallId)),
      output: outputText(part.output),
      failed: part.output.type.startsWith("error"),
    };
  });
}

export function partsOf(messages: ModelMessage[]): MessagePart[] {
  return messages.flatMap(({ content }) => (Array.isArray(content) ? [...content] : []));
}

/** Also for a model's ids, which can be longer than the service takes. */
export function digest(value: unknown): string {
  return createHash("sha256").update(JSON.stringify(value)).digest("hex");
}
