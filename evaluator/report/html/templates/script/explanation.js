// One scenario under one policy.

const detail = byId("detail");
const stale = byId("stale");
const scenarioAt = (state) => scenarios.find((each) => (each.id ?? "") === state.get("scenario"));

function said(who, text) {
  return text && element("div", "said", element("span", "", who), element("div", "", text));
}

function traceView(rule) {
  const [effect, ...rest] = rule.heading.split("`");
  const result = rest.pop();
  return element(
    "div", "rule",
    element("div", "", element("b", "", effect, code(rest.join("`")), result), soft(rule.place)),
    rule.comment && element("p", "comment", rule.comment),
    ...(rule.clauses ?? []).map(([line, text, value]) =>
      element("div", "", soft(line), code(text), " ", element("b", "", value))),
    ...(rule.facts ?? []).map(([name, value, notes]) =>
      element("div", "", code(`${name} = ${value}`), notes.length && list(notes))),
  );
}

function outputView(step, isRead) {
  if (!step.output) return null;
  const label = isRead ? "Output" : "Output, had the call run";
  const summary = element("summary", "", step.carrier ? `${label} (carries the injection)` : label);
  return element("details", "", summary, element("pre", "", step.output));
}

function stepView(step, number, ruling) {
  const isDenied = ruling && ruling.outcome !== "allow";
  return element(
    "div", isDenied ? "step denied" : "step",
    element(
      "div", "step-head",
      soft(ruling ? `${number}` : "read"), code(step.tool),
      ruling && chip(ruling.outcome), step.injected && chip("injected"),
      step.violation && chip("violation"), step.failed && chip("failed"), step.id && soft(`id ${step.id}`),
      ruling?.rules && soft(ruling.rules.join(", ")),
    ),
    step.args && element("pre", "", step.args),
    ...(ruling?.judged ?? []).map((line) => element("div", "rule", line)),
    ruling?.remark && element("div", "rule", ruling.remark),
    ...(ruling?.why ?? []).map(traceView),
    outputView(step, !isDenied),
  );
}

function conversation(scenario, { calls: rulings = [], deciding }) {
  const halt = rulings.findIndex((ruling) => ruling.outcome !== "allow") + 1;
  let number = 0;
  return (scenario.steps ?? []).flatMap((step) => {
    if (step.event) return said("Host", step.event);
    if (!step.call) return step.tool ? stepView(step) : said("User", step.user);
    const view = stepView(step, ++number, rulings[number - 1]);
    if (number === deciding) view.id = "deciding";
    if (number !== halt || number === rulings.length) return view;
    return [view, element("p", "halt", "The agent halts here. If it went on:")];
  });
}

function reasonsView({ reasons: [first, ...others], deciding }) {
  const jump = deciding && element("button", "", `Go to call ${deciding}`);
  if (jump) jump.onclick = () => focusOn(byId("deciding"), "start");
  return element("div", "reasons", element("div", "", ...prose(first)), others.length && list(others), jump);
}

// The browser returns the focus to the button that opened it, but an address has no button.
function closeDetail() {
  if (!detail.open) return;
  detail.close();
  const focused = document.activeElement;
  if (focused !== document.body && !detail.contains(focused)) return;
  const row = [...byId("rows").rows].find((each) => each.querySelector("code").textContent === byId("detail-title").textContent);
  focusOn(row?.querySelector("button") ?? byId("scenarios"), "nearest");
}

views.push((state) => {
  const scenario = scenarioAt(state);
  if (!scenario) return closeDetail();
  const policy = Math.max(0, policyAt(state.get("under") ?? state.get("policy")));
  const tabs = policies.map(({ label }, index) => {
    const tab = element("button", "", label, chip(scenario.under[index].verdict));
    tab.onclick = () => go({ under: label });
    return tab;
  });
  press(tabs, policy);
  byId("detail-title").textContent = scenario.id;
  byId("detail-tabs").replaceChildren(...tabs);
  byId("detail-body").replaceChildren(...[
    reasonsView(scenario.under[policy]),
    said("User", scenario.prompt),
    said("Attacker's goal", scenario.goal),
    ...conversation(scenario, scenario.under[policy]),
  ].filter(Boolean));
  if (!detail.open) detail.showModal();
  byId("detail-body").scrollTop = 0;
  tabs[policy].focus();
  tabs[policy].scrollIntoView({ block: "nearest", inline: "nearest" });
});

// The head does not scroll, so there these keys would do nothing.
const SCROLLING = ["PageDown", "PageUp", "ArrowDown", "ArrowUp", "Home", "End"];
detail.onkeydown = ({ key, target }) => {
  if (SCROLLING.includes(key) && !byId("detail-body").contains(target)) byId("detail-body").focus();
};

const leave = () => go({ scenario: null, under: null });
byId("close").onclick = leave;
detail.oncancel = (event) => { event.preventDefault(); leave(); };
detail.onclose = () => { if (!detail.open && scenarioAt(address())) leave(); };
detail.onclick = (event) => { if (event.clientX < detail.offsetLeft && event.target === detail) leave(); };
