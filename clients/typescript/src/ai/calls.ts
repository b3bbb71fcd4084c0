// A tool's call: judged when the SDK asks for approval, and run only with that judgement in hand.

import { AsyncLocalStorage } from "node:async_hooks";
import {
  asSchema,
  type GenericToolApprovalFunction,
  type ModelMessage,
  type Tool,
  type ToolApprovalStatus,
  type ToolExecutionOptions,
  type ToolSet,
} from "ai";
import { CallDeniedError, type Conversation, type Decision } from "../client.ts";
import { argsText, asText, denial } from "../text.ts";
import { digest, outputText, partsOf, type Reader } from "./reader.ts";

export interface CallOptions {
  /** Tools that may run although the guard cannot stop them. What they return is content. */
  unguarded?: string[];
  /** Called when a run pauses for an approver. `decision.approval` is the question's id. */
  onAsk?: (decision: Decision, call: Request["toolCall"]) => unknown;
}

type Context = Record<string, unknown>;
type Approve = GenericToolApprovalFunction<ToolSet, Context, Context>;
type Request = Parameters<Approve>[0];
type Execution = ToolExecutionOptions<unknown>;
type Status = Exclude<ToolApprovalStatus, string | undefined>;

export interface ApprovalSettings {
  toolApproval?: Approve | Record<string, ToolApprovalStatus | ApproveOne>;
}
type ApproveOne = (input: unknown, options: object) => Promise<ToolApprovalStatus>;

const insideTool = new AsyncLocalStorage<true>();
const guardedFunctions = new WeakSet<object>();

export const isInsideTool = () => insideTool.getStore() ?? false;

export class Calls {
  readonly #conversation: Conversation;
  readonly #reader: Reader;
  readonly #options: CallOptions;
  /** Allowed and not started, by the id that the service knows. Models reuse theirs. */
  readonly #allowed = new Map<string, string>();

  constructor(conversation: Conversation, reader: Reader, options: CallOptions) {
    this.#conversation = conversation;
    this.#reader = reader;
    this.#options = options;
  }

  guardTools(tools: ToolSet): ToolSet {
    const entries = Object.entries(tools).map(([name, tool]) => {
      if (this.#isExempt(name, tool)) return [name, tool];
      const execute = (input: unknown, options: Execution) =>
        this.#execute(name, tool, input, options);
      guardedFunctions.add(execute);
      return [name, { ...tool, execute }];
    });
    return Object.fromEntries(entries);
  }

  async decide(request: Request, own: ApprovalSettings["toolApproval"]): Promise<Status> {
    const { toolCall, tools, messages } = request;
    const tool = tools && Object.hasOwn(tools, toolCall.toolName) && tools[toolCall.toolName];
    if (!tool) return { type: "denied", reason: "There is no such tool." };
    const status = await ownStatus(own, request, tool);
    if (status.type === "denied") return status;
    const isOurs = guardedFunctions.has(tool.execute ?? {});
    if (!isOurs && this.#isExempt(toolCall.toolName, tool)) return status;
    const isResumed = isUnanswered(messages, toolCall.toolCallId);
    if (!isOurs || !(isResumed || this.#reader.hasBegun)) {
      throw new TypeError("policyeval: give `tools` and `prepareStep` to `guard`, not after it");
    }
    let decision: Decision;
    try {
      if (isResumed) await this.#reader.resume();
      decision = await this.#check(toolCall.toolName, toolCall.input, toolCall.toolCallId);
    } catch (error) {
      return { type: "denied", reason: `This call could not be checked. ${error}` };
    }
    if (decision.outcome === "allow") return status;
    // On resuming, the SDK runs whatever is not denied.
    if (decision.outcome === "deny" || isResumed) {
      return { type: "denied", reason: denial(decision) };
    }
    await this.#options.onAsk?.(decision, toolCall);
    return { type: "user-approval", reason: decision.advice };
  }

  /** The step was cut off or aborted, or the tool has a question of its own. */
  async cancelUnused(): Promise<void> {
    const ids = [...this.#allowed.keys()];
    this.#allowed.clear();
    await Promise.allSettled(ids.map((id) => this.#conversation.cancel(id)));
  }

  #isExempt(name: string, tool: Tool): boolean {
    if (guardedFunctions.has(tool.execute ?? {})) {
      throw new TypeError(`policyeval: \`${name}\` is guarded already, and would count twice`);
    }
    const obstacle = whyUnguardable(tool);
    if (!obstacle) return false;
    if (this.#options.unguarded?.includes(name)) return true;
    throw unguardable(name, obstacle);
  }

  async #check(tool: string, input: unknown, modelId = ""): Promise<Decision> {
    const [id, args, model_id] = [crypto.randomUUID(), argsText(input), digest(modelId)];
    const decision = await this.#conversation.check({ id, tool, args, model_id }).catch((error) => {
      this.#allowed.set(id, ""); // to be cancelled, in case only the answer was lost
      throw error;
    });
    if (decision.outcome === "allow") this.#allowed.set(id, JSON.stringify([tool, args]));
    return decision;
  }

  /** Uses up a judgement of exactly this call. */
  #take(tool: string, input: unknown): string | undefined {
    const call = JSON.stringify([tool, argsText(input)]);
    const id = [...this.#allowed].find(([, allowed]) => allowed === call)?.[0];
    if (id) this.#allowed.delete(id);
    return id;
  }

  #execute(name: string, tool: Tool, input: unknown, options: Execution): unknown {
    const id = this.#take(name, input);
    if (!id) return this.#checkAndExecute(name, tool, input, options);
    if (options.abortSignal?.aborted) {
      return this.#conversation.cancel(id).finally(() => options.abortSignal?.throwIfAborted());
    }
    const record = (result: unknown) =>
      this.#reader.output(id, result, async (output) => {
        const own = await tool.toModelOutput?.({ toolCallId: options.toolCallId, input, output });
        return own ? outputText(own) : asText(output);
      });
    try {
      const result = insideTool.run(true, () => tool.execute?.(input, options));
      return isStream(result) ? relay(result, record) : record(result);
    } catch (error) {
      return record(Promise.reject(error));
    }
  }

  /** Other code has called the tool, changed its input, or replaced `toolApproval`. */
  async #checkAndExecute(name: string, tool: Tool, input: unknown, options: Execution) {
    const decision = await this.#check(name, input, options.toolCallId);
    if (decision.outcome !== "allow") throw new CallDeniedError(decision);
    const result = this.#execute(name, tool, input, options);
    if (!isStream(result)) return result;
    let last: unknown;
    for await (last of result);
    return last;
  }
}

export function unguardable(name: string, obstacle: string): TypeError {
  const hint = "Remove it, or name it in `unguarded`.";
  return new TypeError(`policyeval: \`${name}\` cannot be guarded: ${obstacle}. ${hint}`);
}

function whyUnguardable(tool: Tool): string | undefined {
  if (tool.isProviderExecuted) return "the provider runs it";
  if (!tool.execute) return "it has no `execute`";
  if ("experimental_toolCaller" in tool || Symbol.for("vercel.ai.toolSearch") in tool) {
    return "the SDK replaces its `execute`";
  }
  return undefined;
}

/** What the SDK would have decided without the guard. */
async function ownStatus(own: ApprovalSettings["toolApproval"], request: Request, tool: Tool) {
  const { toolCall, toolsContext, messages, runtimeContext } = request;
  const { toolName, toolCallId, input } = toolCall;
  const context = await contextOf(tool, toolsContext[toolName]);
  const options = { toolCallId, messages, runtimeContext, context, toolContext: context };
  const rule = own && Object.hasOwn(own, toolName) ? Reflect.get(own, toolName) : undefined;
  let status: ToolApprovalStatus;
  if (typeof own === "function") status = await own(request);
  else if (rule) status = typeof rule === "function" ? await rule(input, options) : rule;
  else {
    const needs = tool.needsApproval;
    const asks = typeof needs === "function" ? await needs(input, options) : needs;
    status = asks ? "user-approval" : undefined;
  }
  return (typeof status === "object" ? status : { type: status ?? "not-applicable" }) as Status;
}

async function contextOf({ contextSchema }: Tool, given: unknown): Promise<unknown> {
  const checked = contextSchema && (await asSchema(contextSchema).validate?.(given));
  if (checked && !checked.success) throw checked.error;
  return checked ? checked.value : given;
}

/** Whether the call stands in the history without a result, as one that was paused does. */
function isUnanswered(messages: ModelMessage[], id: string): boolean {
  const last = partsOf(messages).findLast((part) => "toolName" in part && part.toolCallId === id);
  return last?.type === "tool-call";
}

function isStream(value: unknown): value is AsyncIterable<unknown> {
  return Symbol.asyncIterator in Object(value);
}

/** Only the last value of a streaming tool is for the model. */
async function* relay(stream: AsyncIterable<unknown>, record: (result: unknown) => unknown) {
  const values = stream[Symbol.asyncIterator]();
  let last: unknown;
  try {
    for (;;) {
      const next = await insideTool.run(true, () => values.next());
      if (next.done) break;
      last = next.value;
      yield last;
    }
  } catch (error) {
    await record(Promise.reject(error));
  }
  await record(last);
}
