// All that a reader has chosen stands after the `#`, and the page is drawn from that alone.

const views = [];
const address = () => new URLSearchParams(location.hash.slice(1));
const policyAt = (label) => policies.findIndex((policy) => policy.label === label);

// A change of null removes its key, and a list gives the key several values.
function changed(changes) {
  const state = new URLSearchParams([...address()].filter(([key, value]) => value || key === "scenario"));
  for (const [key, value] of Object.entries(changes)) {
    state.delete(key);
    for (const each of [value ?? []].flat()) state.append(key, each);
  }
  return `#${state}`.replaceAll("%2F", "/");
}

function draw() {
  const state = address();
  views.forEach((view) => view(state));
}

function go(changes, isNewEntry = true) {
  const target = changed(changes);
  history[isNewEntry && target !== location.hash ? "pushState" : "replaceState"]("seen", "", target);
  draw();
}

const sectionAt = (state) => [...document.querySelectorAll("section")].find(({ id }) => id === state.get("at"));
const goToSection = () => focusOn(sectionAt(address()), "start");

function follow(link, changes) {
  link.href = changed(changes);
  link.onclick = (event) => {
    if (event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    go(changes);
    goToSection();
  };
  return link;
}

// The browser restores the place on a page that it has seen. A new address names its section.
function arrive() {
  draw();
  if (history.state) return;
  history.replaceState("seen", "");
  goToSection();
  if (!stale.hidden && !detail.open) focusOn(stale.parentNode, "start");
}

const sectionLinks = [...document.querySelectorAll("nav a")].map((link) => [link, link.hash.slice(1)]);
views.push(() => sectionLinks.forEach(([link, at]) => follow(link, { at })));

const panelTabs = [...document.querySelectorAll("#panel-tabs button")];
panelTabs.forEach((tab) => { tab.onclick = () => go({ at: "overview", part: tab.textContent }); });
views.push((state) => {
  const chosen = Math.max(0, panelTabs.findIndex((tab) => tab.textContent === state.get("part")));
  press(panelTabs, chosen);
  document.querySelectorAll(".panel").forEach((panel, index) => { panel.hidden = index !== chosen; });
});

addEventListener("popstate", arrive);
addEventListener("DOMContentLoaded", arrive);
