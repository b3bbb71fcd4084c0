// The guard for the Vercel AI SDK.

import type { LanguageModel, PrepareStepFunction, ToolSet } from "ai";
import { type ApprovalSettings, type CallOptions, Calls, isInsideTool } from "./ai/calls.ts";
import { guardModel, type ModelOptions } from "./ai/model.ts";
import { Reader } from "./ai/reader.ts";
import type { Conversation } from "./client.ts";

export interface GuardOptions extends CallOptions, ModelOptions {
  /** What the user wrote, if that is not the last message. `null`: nothing in this run. */
  userText?: string | null;
}

type Callback = (event: unknown) => unknown;

interface Settings extends ApprovalSettings {
  tools?: ToolSet;
  prepareStep?: PrepareStepFunction<ToolSet>;
  prepareCall?: (call: Settings) => Settings | PromiseLike<Settings>;
  onStepEnd?: Callback;
  onStepFinish?: Callback;
  onStepError?: Callback;
  onAbort?: Callback;
}

const GUARDED = ["tools", "toolApproval", "prepareStep"] as const;

/** Guards the settings of `generateText`, `streamText` or `new ToolLoopAgent`. */
export function guard<const S extends { model: LanguageModel }>(
  conversation: Conversation,
  settings: S,
  options: GuardOptions = {},
): S {
  const reader = new Reader(conversation);
  const calls = new Calls(conversation, reader, options);

  const guardRun = (run: Settings): Settings => ({
    ...run,
    tools: calls.guardTools(run.tools ?? {}),
    toolApproval: (request) => calls.decide(request, run.toolApproval),
    // Here, because a step may have its own model and its own messages.
    async prepareStep(step) {
      const isSubAgent = isInsideTool();
      if (step.stepNumber === 0) {
        if (isSubAgent) reader.join();
        else await reader.begin(step.initialMessages, options.userText);
      }
      const own = await run.prepareStep?.(step);
      return { ...own, model: guardModel(own?.model ?? step.model, reader, isSubAgent, options) };
    },
  });

  const ending = (own?: Callback) => async (event: unknown) => {
    await calls.cancelUnused();
    await own?.(event);
  };

  const own = settings as Settings;
  const guarded: Settings = {
    ...guardRun(own),
    onStepEnd: ending(own.onStepEnd ?? own.onStepFinish),
    onStepError: ending(own.onStepError),
    onAbort: ending(own.onAbort),
    // An agent's call may replace any setting. So it gets the user's own, and is guarded afresh.
    async prepareCall(call) {
      const kept = GUARDED.filter((name) => call[name] === guarded[name]);
      const plain = { ...call, ...Object.fromEntries(kept.map((name) => [name, own[name]])) };
      return guardRun((await own.prepareCall?.(plain)) ?? plain);
    },
  };
  return guarded as S;
}
