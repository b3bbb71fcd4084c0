// The model of one step: it reads only what is on record, and what it writes is judged.

import { gateway, type LanguageModel, wrapLanguageModel } from "ai";
import { CallDeniedError } from "../client.ts";
import { denial } from "../text.ts";
import { unguardable } from "./calls.ts";
import { joined, type Model, type Reader, withText } from "./reader.ts";

export interface ModelOptions {
  unguarded?: string[];
  /** With `false`, streamed text reaches its reader at once, and a denial cannot stop it. */
  holdText?: boolean;
}

type Params = Parameters<Model["doGenerate"]>[0];
type Stream = Awaited<ReturnType<Model["doStream"]>>["stream"];
type Chunk = Stream extends ReadableStream<infer Part> ? Part : never;
type Judge = (text: string) => Promise<string>;

export function guardModel(
  model: LanguageModel,
  reader: Reader,
  isSubAgent: boolean,
  { unguarded = [], holdText = true }: ModelOptions,
): Model {
  async function judge(text: string, { responseFormat }: Params): Promise<string> {
    let shown = text;
    // A sub-agent's answer is its tool's output.
    if (text && !isSubAgent) {
      const reply = await reader.conversation.answer(text, { if_named: true });
      shown = reply.outcome === "allow" ? reply.text : denial(reply);
      // No sentence can stand for a structured answer.
      if (shown !== text && responseFormat?.type === "json") throw new CallDeniedError(reply);
    }
    await reader.own(shown);
    return shown;
  }

  /** A provider's options can add tools that the SDK does not list. */
  function refuseHosted(part: { type: string; providerExecuted?: boolean; toolName?: string }) {
    if (part.providerExecuted && part.toolName && !unguarded.includes(part.toolName)) {
      throw unguardable(part.toolName, "the provider runs it");
    }
  }

  const provider = globalThis.AI_SDK_DEFAULT_PROVIDER ?? gateway;
  return wrapLanguageModel({
    model: typeof model === "string" ? provider.languageModel(model) : model,
    middleware: {
      transformParams: async ({ params }) => ({
        ...params,
        prompt: await reader.read(params.prompt),
      }),
      async wrapGenerate({ doGenerate, params }) {
        const result = await doGenerate();
        result.content.forEach(refuseHosted);
        const text = joined(result.content, "");
        const shown = await judge(text, params);
        return shown === text ? result : { ...result, content: withText(result.content, shown) };
      },
      async wrapStream({ doStream, params }) {
        // At each step, since the policy can change in a run.
        const holds = holdText && (await reader.conversation.status()).judges_answers;
        const result = await doStream();
        const judged = judgeStream((text) => judge(text, params), refuseHosted, holds);
        return { ...result, stream: result.stream.pipeThrough(judged) };
      },
    },
  });
}

/** Holds back all from the first text on, to keep the order. A link can span any two chunks. */
function judgeStream(judge: Judge, inspect: (chunk: Chunk) => void, holdText: boolean) {
  const held: Chunk[] = [];
  let text = "";
  return new TransformStream<Chunk, Chunk>({
    transform(chunk, stream) {
      inspect(chunk);
      if (chunk.type === "text-delta") text += chunk.delta;
      const isHeld = holdText && (held.length > 0 || showsText(chunk));
      if (isHeld || chunk.type === "finish") held.push(chunk);
      else stream.enqueue(chunk);
    },
    async flush(stream) {
      const shown = await judge(text);
      const isReplaced = holdText && shown !== text;
      if (isReplaced) {
        const id = crypto.randomUUID();
        stream.enqueue({ type: "text-start", id });
        stream.enqueue({ type: "text-delta", id, delta: shown });
        stream.enqueue({ type: "text-end", id });
      }
      for (const chunk of held) if (!(isReplaced && showsText(chunk))) stream.enqueue(chunk);
    },
  });
}

function showsText({ type }: Chunk): boolean {
  return type.startsWith("text-") || type === "raw";
}
