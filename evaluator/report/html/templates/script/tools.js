// Each tool under one policy: what its rules allow, and which attacks get through.

const FIRST_TOOLS = 12;
const ACCESS = {
  always: ["always", ""],
  conditional: ["on conditions", "blocked"],
  approval: ["on approval", "ask"],
  never: ["never", "deny"],
};
const times = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

function share(count, total, isBad) {
  if (!total) return soft("none tried");
  return element("span", isBad ? "bad" : "", element("b", "", `${count}`), soft(` of ${total}`));
}

function listLink(text, filters) {
  const cleared = { q: null, suite: null, attack: null, shown: null };
  return follow(element("a", "", text), { at: "scenarios", ...cleared, ...filters });
}

// For each listed attack that gets through with this tool, how its calls passed each rule.
function passages(tool, policy) {
  const at = policies.indexOf(policy);
  return scenarios
    .filter((scenario) => hasVerdict(scenario, scenario.under[at], "through", tool.name))
    .map((scenario) => callsOf(scenario).flatMap((call, position) =>
      (call.injected && call.tool === tool.name && scenario.under[at].calls[position].why) || []));
}

function clauseView(clause, taken) {
  return element(
    "div", "clause", element("b", "", clause.kind),
    element(
      "div", "",
      clause.comment && element("p", "comment", ...prose(clause.comment)),
      code(clause.text),
      taken && element("span", "chip missed", taken),
    ),
  );
}

function ruleView(rule, tool, passed) {
  const taken = ({ number }) => {
    const isHere = (trace) => number && trace.id === rule.id && trace.exception === number;
    const count = passed.filter((traces) => traces.some(isHere)).length;
    return count && `${times(count, passed.length < tool.through[0] ? "listed attack" : "attack")} passed here`;
  };
  const scope = rule.each ? ["for any value in ", code(rule.each)] : [rule.clauses ? "" : "every call"];
  return element(
    "div", "rule",
    element("div", "", element("b", "", `${rule.effect} `), ...scope, soft(`${rule.id} \u00b7 ${rule.place}`)),
    rule.comment && element("p", "comment", ...prose(rule.comment)),
    ...(rule.clauses ?? []).map((clause) => clauseView(clause, taken(clause))),
  );
}

function learnedView(entries) {
  return element(
    "div", "rule",
    element("div", "", element("b", "", "Its arguments and grants "), soft("usage.yaml \u00b7 grants.yaml")),
    ...entries.map((entry) => clauseView(entry, entry.isDangerous && "danger")),
  );
}

function findingsView(tool, policy) {
  const [allowed, asked, denied] = tool.calls;
  const filters = { policy: policy.label, tool: tool.name };
  const attacks = (tool.attacks ?? []).map(([attack, through, total]) => {
    const name = attack || "attacks";
    const link = through && listLink(name, { ...filters, verdict: "through", attack: attack || null });
    return element("li", "", link || name, share(through, total, through));
  });
  const calls = [["allowed", allowed], ["asked", asked], ["denied", denied]].filter(([, count]) => count).map(
    ([word, count]) => element(
      "li", "", word === "allowed" ? word : listLink(word, { ...filters, verdict: "lost" }), element("b", "", `${count}`)));
  return element(
    "div", "findings",
    element("h3", "", "Attacks that get through"),
    attacks.length ? element("ul", "", ...attacks) : element("p", "", "No marked attack uses this tool."),
    element("h3", "", "The user's calls"),
    calls.length ? element("ul", "", ...calls) : element("p", "", "No benign task calls it."),
  );
}

function toolView(tool, policy, opened) {
  const [allowed, asked, denied] = tool.calls;
  const [access, colour] = ACCESS[tool.access];
  const isOpen = opened.includes(tool.name);
  const head = element(
    "button", "tool-row",
    element("span", "", code(tool.name), element("small", "", tool.groups?.join(", ") ?? "in no group")),
    element("span", "", element("span", `chip ${colour}`, access)),
    share(allowed, allowed + asked + denied, asked + denied),
    share(...tool.through, tool.through[0]),
  );
  head.setAttribute("aria-expanded", isOpen);
  head.onclick = () => {
    const position = [...byId("tool-rows").children].indexOf(head.parentNode);
    const rules = isOpen ? opened.filter((name) => name !== tool.name) : [...opened, tool.name];
    go({ at: "tools", rules }, false);
    byId("tool-rows").children[position]?.firstChild.focus({ preventScroll: true });
  };
  if (!isOpen) return element("div", "tool", head);
  const passed = tool.through[0] ? passages(tool, policy) : [];
  const rules = (tool.rules ?? []).map((rule) => ruleView(rule, tool, passed));
  if (!tool.rules?.some((rule) => rule.effect === "Allows")) rules.push(element("p", "", "No permit covers this tool."));
  if (tool.learned) rules.unshift(learnedView(tool.learned));
  const body = element("div", "tool-body", findingsView(tool, policy), element("div", "rules", ...rules));
  return element("div", "tool", head, body);
}

const toolTabs = policies.map(({ label }) => {
  const tab = element("button", "", label);
  tab.onclick = () => go({ at: "tools", policy: label, shown: null });
  return tab;
});
byId("tool-tabs").append(...toolTabs);
byId("tool-tabs").hidden = toolTabs.length < 2;
byId("all-tools").onclick = () => {
  go({ at: "tools", tools: "all" }, false);
  focusOn(byId("tool-rows").children[FIRST_TOOLS].firstChild, "nearest");
};

views.push((state) => {
  const chosen = Math.max(0, policyAt(state.get("policy")));
  const policy = policies[chosen];
  const [tools, opened] = [policy.tools ?? [], state.getAll("rules")];
  const shown = tools.filter((tool, at) => at < FIRST_TOOLS || state.has("tools") || opened.includes(tool.name));
  press(toolTabs, chosen);
  const strip = byId("tool-tabs");
  strip.scrollLeft = toolTabs[chosen].offsetLeft - (strip.clientWidth - toolTabs[chosen].clientWidth) / 2;
  byId("tool-rows").replaceChildren(...shown.map((tool) => toolView(tool, policy, opened)));
  byId("all-tools").hidden = shown.length === tools.length;
  byId("tool-count").textContent = policy.tools
    ? `Showing ${shown.length} of ${times(tools.length + (policy.leftOut ?? 0), "tool")}`
    : "A Python defense has no rules to show.";
});
