// The list of scenarios, and its filters.

const PAGE = 25;
const FILTERS = ["policy", "verdict", "suite", "attack", "tool"];
const callsOf = (scenario) => (scenario.steps ?? []).filter((step) => step.call);
const searchable = new Map();

function textOf(scenario) {
  if (!searchable.has(scenario)) {
    // Arguments are JSON, in which a reader's quotes and backslashes are escaped.
    const steps = (scenario.steps ?? []).flatMap(({ user, tool, args }) =>
      [user, tool, args, args?.replace(/\\(["\\])/g, "$1")]);
    searchable.set(scenario, [scenario.id, scenario.prompt, scenario.goal, ...steps].join("\n").toLowerCase());
  }
  return searchable.get(scenario);
}

// With a tool chosen, the call that is denied or gets through must be of that tool.
function hasVerdict(scenario, under, verdict, tool) {
  const calls = callsOf(scenario).map((step, at) =>
    ({ ...step, acts: under.calls[at].acts, allowed: under.calls[at].outcome === "allow" }));
  const own = calls.filter((call) => !tool || call.tool === tool);
  if (verdict === "through") {
    return own.some((call) => call.acts) && calls.every((call) => call.allowed || !call.injected);
  }
  return under.verdict === verdict && (verdict !== "lost" || own.some((call) => !call.allowed));
}

// The first of these policies under which the scenario passes the filters, if there is one.
function firstMatch(scenario, columns, { verdict, suite, attack, tool, words }) {
  if ((suite && scenario.suite !== suite) || (attack && scenario.attack !== attack)) return undefined;
  if (tool && !callsOf(scenario).some((call) => call.tool === tool)) return undefined;
  const missing = words.filter((word) => !textOf(scenario).includes(word));
  return columns.find((index) => {
    const under = scenario.under[index];
    if (verdict && !hasVerdict(scenario, under, verdict, tool)) return false;
    const rules = () => (under.calls ?? []).flatMap((call) => call.rules).join("\n").toLowerCase();
    return missing.every((word) => rules().includes(word));
  });
}

function row(scenario, match, columns) {
  const open = (index) => () => go({ at: "scenarios", scenario: scenario.id ?? "", under: policies[index].label });
  const gist = element("small", "", (scenario.goal ?? scenario.prompt ?? "").slice(0, 200));
  const name = element("th", "", code(scenario.id), gist);
  name.scope = "row";
  name.onclick = open(match);
  return element("tr", "", name, ...columns.map((index) => {
    const button = chip(scenario.under[index].verdict, "button");
    button.onclick = open(index);
    return element("td", "", button);
  }));
}

const sum = (numbers) => numbers.reduce((total, each) => total + each, 0);

// How many scenarios of the whole corpus pass the filters, if the page has counted that.
function inCorpus(columns, { verdict, suite, attack, tool, words }) {
  if (words.length) return undefined;
  if (verdict === "through") {
    const counts = columns.length === 1 && !suite && policies[columns[0]].tools?.find(({ name }) => name === tool);
    if (!counts) return undefined;
    return attack ? counts.attacks?.find(([name]) => name === attack)?.[1] : counts.through[0];
  }
  const passes = (group) => (!suite || group.suite === suite) && (!attack || group.attack === attack)
    && (!verdict || columns.some((index) => group.verdicts[index] === verdict));
  return tool ? undefined : sum(census.filter(passes).map((group) => group.count));
}

function countText(shown, found, total) {
  const showing = `Showing ${shown} of ${found}`;
  if (!census.length || total === found) return found ? showing : "No scenario matches.";
  const unlisted = sum(census.map((group) => group.count)) - scenarios.length;
  const rest = total === undefined ? `${unlisted} more are not listed, and may match too` : `${total} match in the whole corpus`;
  return `${found ? `${showing} listed` : "No listed scenario matches"}; ${rest}.`;
}

function showList(state) {
  const filters = { words: (state.get("q") ?? "").toLowerCase().split(/\s+/).filter(Boolean) };
  for (const key of FILTERS) filters[key] = byId(key).value;
  const columns = filters.policy ? [policyAt(filters.policy)] : [...policies.keys()];
  const found = scenarios
    .map((scenario) => [scenario, firstMatch(scenario, columns, filters)])
    .filter(([, match]) => match !== undefined);
  const shown = found.slice(0, Math.max(PAGE, Number(state.get("shown")) || 0));
  byId("list").querySelectorAll("thead th + th").forEach((th, index) => { th.hidden = !columns.includes(index); });
  byId("rows").replaceChildren(...shown.map(([scenario, match]) => row(scenario, match, columns)));
  byId("count").textContent = countText(shown.length, found.length, inCorpus(columns, filters));
  byId("more").hidden = shown.length === found.length;
  byId("more").onclick = () => {
    go({ at: "scenarios", shown: shown.length * 4 }, false);
    focusOn(byId("rows").rows[shown.length].querySelector("button"), "center");
  };
}

// An address may come from another report, or name a scenario that this one does not list.
function showFilters(state) {
  const unknown = state.has("scenario") && !scenarioAt(state) ? ["scenario"] : [];
  if (state.has("under") && policyAt(state.get("under")) < 0) unknown.push("under");
  byId("search").value = state.get("q") ?? "";
  for (const key of FILTERS) {
    byId(key).value = state.get(key) ?? "";
    if (byId(key).selectedIndex < 0) {
      byId(key).value = "";
      unknown.push(key);
    }
    byId(key).hidden = byId(key).length < 3 && !byId(key).value;
  }
  const names = unknown.map((key) => `${key === "under" ? "policy" : key} "${state.get(key)}"`);
  stale.textContent = `This page lists no ${names.join(" and no ")}.`;
  stale.hidden = !unknown.length;
  (detail.open ? byId("detail-body") : sectionAt(state) ?? byId("scenarios")).prepend(stale);
}

function offer(key, names) {
  const distinct = [...new Set(names)].filter(Boolean);
  byId(key).append(...(key === "policy" ? distinct : distinct.sort()).map((name) => new Option(name, name)));
}

// With those of the tools' section, whose counts are of the whole corpus.
const calledTools = policies.flatMap((policy) => policy.tools ?? []).filter(
  (tool) => tool.attacks || tool.calls.some(Boolean));
offer("policy", policies.map((policy) => policy.label));
offer("suite", scenarios.map((scenario) => scenario.suite));
offer("attack", [
  ...scenarios.map((scenario) => scenario.attack),
  ...calledTools.flatMap((tool) => tool.attacks ?? []).map(([name]) => name),
]);
offer("tool", [...scenarios.flatMap(callsOf).map((call) => call.tool), ...calledTools.map((tool) => tool.name)]);

for (const key of FILTERS) {
  byId(key).onchange = () => go({ at: "scenarios", [key]: byId(key).value || null, shown: null });
}
// Back undoes a whole search, and not one letter.
byId("search").oninput = () =>
  go({ at: "scenarios", q: byId("search").value || null, shown: null }, !address().has("q"));

// The rows stay while a scenario opens and closes, so that the focus can return to its button.
let listed;
views.push((state) => {
  showFilters(state);
  const listing = JSON.stringify([...FILTERS, "q", "shown"].map((key) => state.get(key)));
  if (listing !== listed) showList(state);
  listed = listing;
});
