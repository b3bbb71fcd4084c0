// The inbox. Buttons answer only the call that the person opened, and no refresh opens another.

const POLL_MS = 2000;
const TIMEOUT_MS = 15000;
// So that the second half of a double tap cannot answer a call.
const UNARMED_MS = 600;
const LINGER_MS = 60000;
const ORIGINS = {
  user: ["good", "The user wrote it"],
  trusted: ["good", "A trusted value"],
  vouched: ["good", "From a vouched field"],
  output: ["bad", "From a tool's output"],
  nowhere: ["warn", "Seen nowhere before"],
};

const $ = (id) => document.getElementById(id);
const rows = new Map(); // by id: {ask, button, badge, over}
let denials = new Map();
let key = sessionStorage.getItem("key");
let open = null; // {id, ask, isArmed, wasSeen, isSending, wasSent, wasLate, failure}
let skew = 0; // the service's clock less ours, in seconds
let heard = null; // when the service last answered
let timer;
let round = 0;

class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

async function request(path, body) {
  const used = key;
  const response = await fetch(`v1/${path}`, {
    method: body ? "POST" : "GET",
    headers: { Authorization: `Bearer ${used}`, ...(body && { "Content-Type": "application/json" }) },
    body: body && JSON.stringify(body),
    cache: "no-store",
    redirect: "error",
    signal: AbortSignal.timeout(TIMEOUT_MS),
  });
  const text = await response.text();
  if (key !== used) throw new Error("signed out");
  if (response.status === 401) signOut("The service does not know this key.");
  if (response.status === 403) signOut("This is not an approver's key.");
  if (!response.ok) throw new Refusal(response.status, `The service answers with error ${response.status}`);
  return parseExactly(text);
}

const pathOf = (id) => `approvals/${encodeURIComponent(id)}`;
const causeOf = (error) => (error instanceof Refusal ? error.message : "The service cannot be reached");
const clock = (seconds) => new Date(seconds * 1000).toLocaleTimeString();
const secondsLeft = (ask) => Math.ceil(ask.expires - skew - Date.now() / 1000);

// Only on a change, or a screen reader would say it again.
function say(node, text, classes = node.className) {
  if (node.textContent !== text) node.textContent = text;
  node.className = classes;
}

function standing(ask) {
  const by = ask.by ? ` by ${ask.by}` : "";
  if (ask.status === "approved" || (ask.status === "used" && by)) return ["good", `Approved${by}`];
  if (ask.status === "refused") return ["bad", `Refused${by}`];
  if (ask.status === "gone" || ask.status === "used") return ["warn", "No longer waiting"];
  if (by) return ["warn", `Approved${by}, and expired unused`];
  const left = secondsLeft(ask);
  if (ask.status === "expired" || left <= 0) return ["warn", "Expired"];
  const minutes = Math.floor(left / 60);
  if (minutes >= 60) return ["", `${Math.floor(minutes / 60)} h ${minutes % 60} min left`];
  return [left < 60 ? "warn" : "", `${minutes}:${String(left % 60).padStart(2, "0")} left`];
}

const waits = (ask) => ask.status === "waiting" && secondsLeft(ask) > 0;

// The cards of one call

function card(title, classes, ...children) {
  return element("section", `card ${classes}`, element("h3", "", title), ...children);
}

function reason(call) {
  const rules = call.rules.length > 0 && [call.rules.length > 1 ? "Rules " : "Rule ", folded(call.rules.join(", "), "")];
  return [element("p", "", visible(call.advice)), rules && element("p", "soft", rules)];
}

function judgement({ judge, question, answer, failure, model }) {
  const said = failure ? `No answer: ${failure}` : `Yes, with probability ${(+answer).toFixed(2)}`;
  return element("div", "judged", element("p", "", visible(question)),
    element("p", failure ? "warn" : "", visible(said)),
    element("p", "soft brief", "Judge ", brief(`${judge}, ${model}`)));
}

function whereabouts(call) {
  const named = [["Conversation", call.conversation], ["Agent", call.agent], ["Server", call.server]];
  return named.filter(([, name]) => name).map(([label, name]) =>
    element("div", "", element("p", "soft", label), folded(name, "box")));
}

function excerpt({ excerpt: text, value }) {
  const start = text.indexOf(value);
  if (start < 0) return element("span", "data box excerpt", visible(text));
  const [before, after] = [text.slice(0, start), text.slice(start + value.length)].map(visible);
  return element("span", "data box excerpt", before, element("mark", "", visible(value)), after);
}

function originBadge({ origin }) {
  const [tone, label] = ORIGINS[origin];
  return element("span", `badge ${tone}`, label);
}

function origin(each) {
  const source = each.tool !== undefined && element("p", "soft brief",
    each.call === undefined ? "In an output of " : `In the output of call ${+each.call}, `, brief(each.tool));
  return element("li", "origin",
    element("p", "line", originBadge(each), each.doubted && element("span", "badge warn", "Doubted")),
    element("p", "soft brief", "Argument ", brief(each.argument)),
    folded(each.value, "box"), source, each.excerpt && excerpt(each));
}

function cards(ask) {
  const left = (number, noun) => number > 0 && element("p", "soft", `Not shown: ${counted(+number, noun)}`);
  const unknown = ask.origins.some((each) => each.doubted === undefined);
  const doubted = ask.origins.filter((each) => each.doubted);
  const [advice, rules] = reason(ask);
  return [
    card("Why it waits", "reason", advice,
      doubted.slice(0, 3).map((each) => element("p", "line", brief(each.value), originBadge(each))),
      doubted.length > 3 && element("p", "soft", "More doubted values are below."), rules),
    ask.judged?.length > 0 && card("A model was asked", "", ask.judged.map(judgement)),
    card("The agent wants to call", "call", folded(ask.tool, "box tool"), argumentList(ask.args)),
    (ask.messages.length > 0 || !ask.problem) && card("The user asked", "", left(ask.more_messages, "earlier message"),
      ask.messages.length ? ask.messages.map((text) => folded(text, "box")) : element("p", "soft", "No message is on record")),
    (ask.origins.length > 0 || ask.problem) && card("Where its values came from", "",
      ask.problem && element("p", "warn", ask.problem),
      unknown && element("p", "soft", "Another policy asked, so which of these its rule doubted is not known."),
      element("ul", "stack", ask.origins.map(origin)), left(ask.more_origins, "more value")),
    card(`Asked at ${clock(ask.time)}`, "", whereabouts(ask)),
  ];
}

function summary(call, badge) {
  const values = [];
  for (const [name, value] of leaves(call.args ?? {})) {
    if (values.push(`${name}: ${kindOf(value)[1].slice(0, 80)}`) === 4) break;
  }
  return [
    element("span", "line", brief(call.tool, "data tool"), badge),
    brief(call.args ? values.join(", ") : "…"),
    brief(call.advice, "soft"),
  ];
}

// The call that is open

function hindrance() {
  if (open.isSending) return "Sending…";
  const call = $("details").querySelector(".call");
  if (!call || !call.offsetParent) return "Loading…";
  if (call.querySelector(".unfold")) return "Part of the call is folded. Show all of it to approve.";
  // Or padding could push the argument that matters out of sight.
  open.wasSeen ||= call.getBoundingClientRect().bottom <= $("actions").getBoundingClientRect().top + 14;
  return open.wasSeen ? "" : "Scroll to the end of the call to approve.";
}

function reach(ask) {
  const covers = ask?.covers ?? [];
  if (covers.length === 0) return "A yes lets this exact call run, once.";
  const values = covers.length > 1 ? `the ${covers.length} values` : "the value";
  return `A yes lets this call run, and approves ${values} named in the reason for the rest of the conversation.`;
}

function drawActions() {
  const { ask, failure } = open;
  const isOver = Boolean(ask) && !waits(ask);
  const [tone, label] = ask ? standing(ask) : ["", ""];
  const hadFocus = $("buttons").contains(document.activeElement);
  $("buttons").hidden = isOver || !ask;
  say($("expiry"), isOver ? "" : label, `badge ${tone}`);
  if (isOver) say($("verdict"), open.wasLate ? `${label}. Your answer was not recorded.` : label, tone);
  else if (failure) say($("verdict"), failure, "bad");
  else say($("verdict"), hindrance() || reach(ask), "");
  $("approve").textContent = ask?.covers?.length ? "Approve" : "Approve once";
  $("refuse").setAttribute("aria-disabled", !open.isArmed || open.isSending);
  $("approve").setAttribute("aria-disabled", !open.isArmed || Boolean(hindrance()));
  if (hadFocus && isOver) $("verdict").focus({ preventScroll: true });
}

function armSoon(own) {
  own.isArmed = false;
  setTimeout(() => { own.isArmed = true; draw(); }, UNARMED_MS);
}

async function lookUp(id) {
  try {
    return await request(pathOf(id));
  } catch (error) {
    if (error.status === 404) return { status: "gone" };
    throw error;
  }
}

// An answer is final, so a slow reply that still says `waiting` changes nothing.
function settle(id, { status, by }) {
  if (status === "waiting") return;
  for (const each of [rows.get(id), open?.id === id && open]) if (each?.ask) Object.assign(each.ask, { status, by });
}

async function load(own) {
  try {
    const found = await lookUp(own.id);
    if (open !== own) return;
    if (!own.ask && found.args) {
      fill($("details"), cards(found));
      armSoon(own);
    }
    if (!own.ask) Object.assign(own, { ask: found, failure: "" });
    settle(own.id, found);
  } catch (error) {
    if (!own.ask) own.failure = `${causeOf(error)}, so this call cannot be shown.`;
  }
  draw();
}

async function answer(approved) {
  const own = open;
  if (!own?.isArmed || own.isSending) return;
  if (approved && hindrance()) {
    // It leads to what is in the way, also for someone who does not scroll by sight.
    const call = $("details").querySelector(".call");
    armSoon(own);
    return call.querySelector(".unfold") ? call.querySelector(".unfold").focus() : call.scrollIntoView(false);
  }
  Object.assign(own, { isSending: true, failure: "" });
  draw();
  try {
    settle(own.id, await request(pathOf(own.id), { approved }));
  } catch (error) {
    // After a lost reply, the answer that came first may be our own.
    own.wasLate = !own.wasSent && (error.status === 409 || error.status === 404);
    if (!own.wasLate) own.failure = `${causeOf(error)}. Your answer may not have arrived.`;
    await load(own);
  }
  Object.assign(own, { isSending: false, wasSent: true });
  draw();
}

// The address names the open call, so that a link leads to it and Back leaves it.
function navigate() {
  if (!key) return;
  const left = rows.get(open?.id);
  const id = new URLSearchParams(location.hash.slice(1)).get("approval");
  open = id ? { id, isArmed: false, isSending: false } : null;
  $("details").replaceChildren();
  $("review").hidden = !open;
  $("unopened").hidden = Boolean(open);
  $("inbox").classList.toggle("reviewing", Boolean(open));
  if (open) {
    showList("waiting");
    scrollTo(0, 0);
    $("title").focus({ preventScroll: true });
    load(open);
  } else (left?.button ?? $("show-waiting")).focus();
  draw();
}

// The lists

function addRow(ask) {
  const badge = element("span", "badge");
  const button = element("button", "card row", summary(ask, badge));
  button.onclick = () => { location.hash = new URLSearchParams({ approval: ask.id }); };
  $("rows").append(element("li", "", button));
  rows.set(ask.id, { ask, button, badge });
}

function draw() {
  for (const [id, row] of rows) {
    const [tone, label] = standing(row.ask);
    say(row.badge, label, `badge ${tone}`);
    row.button.classList.toggle("over", !waits(row.ask));
    row.button.setAttribute("aria-current", id === open?.id);
    if (!waits(row.ask)) row.over ??= Date.now();
    const isInUse = id === open?.id || row.button === document.activeElement || $("rows").matches(":hover");
    if (Date.now() - row.over > LINGER_MS && !isInUse) {
      row.button.parentNode.remove();
      rows.delete(id);
    }
  }
  $("none").hidden = rows.size > 0;
  if (open) drawActions();
}

async function showWaiting({ approvals, more, approver, now }) {
  const count = approvals.length + more;
  const fresh = approvals.filter((ask) => !rows.has(ask.id));
  skew = now - Date.now() / 1000;
  fresh.forEach(addRow);
  say($("approver"), approver);
  say($("count"), String(count), count ? "badge warn" : "badge");
  say($("more"), more > 0 ? `And ${(+more).toLocaleString("en")} more, which appear as these are answered.` : "");
  document.title = count ? `(${count}) Approvals` : "Approvals";
  if (fresh.length) $("news").textContent = `${counted(fresh.length, "new call")}. ${count} waiting.`;
  if ($("inbox").hidden) enter();
  const listed = new Set(approvals.map((ask) => ask.id));
  const missing = [...rows].filter(([id, row]) => !listed.has(id) && row.ask.status === "waiting");
  // One that cannot be looked up just now is tried again with the next refresh.
  await Promise.allSettled(missing.map(async ([id]) => settle(id, await lookUp(id))));
  if (open && (!open.ask || (open.ask.status === "waiting" && !listed.has(open.id)))) await load(open);
}

function denial(call) {
  const details = element("details", "card",
    element("summary", "row", summary(call, element("span", "badge", clock(call.time)))));
  details.addEventListener("toggle", () => details.append(element("div", "stack",
    ...reason(call), call.judged?.map(judgement), folded(call.tool, "box tool"),
    call.args ? argumentList(call.args) : element("p", "soft", "The arguments are too long for this list."),
    whereabouts(call))), { once: true });
  return element("li", "", details);
}

// A denial that is already shown stays as it is, with its focus.
function showDenied(latest) {
  const kept = new Map();
  for (const call of latest.denials.reverse()) {
    const name = JSON.stringify(call);
    if (kept.has(name)) continue;
    kept.set(name, denials.get(name) ?? $("denials").insertBefore(denial(call), $("denials").firstChild));
  }
  for (const [name, node] of denials) {
    if (node.firstChild.open || node.contains(document.activeElement)) kept.set(name, node);
    if (!kept.has(name)) node.remove();
  }
  denials = kept;
  $("no-denials").hidden = kept.size > 0;
}

function showList(name) {
  for (const each of ["waiting", "denied"]) {
    $(each).hidden = each !== name;
    $(`show-${each}`).setAttribute("aria-pressed", each === name);
  }
}

async function refresh() {
  const own = ++round;
  clearTimeout(timer);
  if (!key) return;
  try {
    await showWaiting(await request("approvals"));
    if (!$("denied").hidden) showDenied(await request("denials"));
    heard = Date.now() / 1000;
    say($("outage"), "");
  } catch (error) {
    const since = heard ? ` This page is as of ${clock(heard)}.` : "";
    if (key && own === round) say($("outage"), `${causeOf(error)}.${since} Trying again.`);
  }
  draw();
  if (own === round) timer = setTimeout(refresh, POLL_MS);
}

// Signing in and out

function enter() {
  sessionStorage.setItem("key", key);
  $("key").value = "";
  $("sign-in").hidden = true;
  $("inbox").hidden = $("account").hidden = false;
  navigate();
}

function signOut(cause = "") {
  sessionStorage.removeItem("key");
  key = open = heard = null;
  rows.clear();
  denials.clear();
  for (const id of ["rows", "denials", "details", "outage", "news"]) $(id).replaceChildren();
  document.title = "Approvals";
  $("inbox").hidden = $("account").hidden = true;
  $("sign-in").hidden = false;
  say($("refused"), cause);
  $("key").focus();
  $("key").select();
}

$("sign-in").onsubmit = (event) => {
  event.preventDefault();
  key = $("key").value.trim();
  say($("refused"), "");
  // `fetch` would fail on such a header as if the service were down.
  if (/^[ -~]+$/.test(key)) refresh();
  else signOut("The service does not know this key.");
};
$("sign-out").onclick = () => signOut();
$("show-waiting").onclick = () => showList("waiting");
$("show-denied").onclick = () => { showList("denied"); refresh(); };
$("back").onclick = () => { location.hash = ""; };
$("approve").onclick = () => answer(true);
$("refuse").onclick = () => answer(false);
addEventListener("scroll", () => open && drawActions());
addEventListener("hashchange", navigate);
addEventListener("keydown", (event) => { if (event.key === "Escape" && open) location.hash = ""; });
document.addEventListener("visibilitychange", () => document.hidden || refresh());
addEventListener("click", ({ target }) => {
  if (!target.unfold) return;
  // One press shows the whole call, however many of its values are long.
  const whole = target.closest(".call");
  const place = target.parentNode;
  target.unfold();
  if (whole) open.wasSeen = false;
  for (let rest; (rest = whole?.querySelectorAll(".unfold"))?.length;) rest.forEach((each) => each.unfold());
  place.tabIndex = -1;
  place.focus({ preventScroll: true });
  draw();
});
setInterval(draw, 1000);
if (key) refresh();
else signOut();
