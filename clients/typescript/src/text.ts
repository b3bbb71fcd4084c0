// Values as the text that the service judges.

/** Refuses what JSON would hide from the policy: a `Set` would be judged as `{}`. */
export function argsText(args: unknown): string {
  return JSON.stringify(args ?? null, (key, value) => {
    if (isPlain(value)) return value;
    throw new TypeError(`policyeval: the argument \`${key}\` is not JSON, and cannot be judged`);
  });
}

function isPlain(value: unknown): boolean {
  if (typeof value === "number") return Number.isFinite(value);
  if (typeof value !== "object") return ["string", "boolean", "undefined"].includes(typeof value);
  if (value === null || Array.isArray(value)) return true;
  // Not a comparison with `Object.prototype`, of which a sandbox has its own.
  return Object.getPrototypeOf(Object.getPrototypeOf(value) ?? value) === null;
}

/** An output or an error, worded as the AI SDK words it for a model. */
export function asText(value: unknown): string {
  return typeof value === "string" ? value : (JSON.stringify(value) ?? "null");
}

export function errorText(error: unknown): string {
  return error instanceof Error ? String(error) : asText(error ?? "unknown error");
}

export function denial(decision: { outcome: string; rules: string[]; advice: string }): string {
  const rules = decision.rules.length ? ` (${decision.rules.join(", ")})` : "";
  const ending = decision.outcome === "ask" ? " It needs a person's approval." : "";
  return `Denied by policy${rules}: ${decision.advice}${ending}`;
}
