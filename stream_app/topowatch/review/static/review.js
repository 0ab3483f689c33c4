// Keyboard shortcuts, "tick all", the reader's own time zone and word of new alerts. All else works without script.
// A key only ever moves to a button, so that no stray key decides anything.

document.addEventListener("keydown", (event) => {
  const isTyping = event.target.matches("select, input:not([type=checkbox])");
  if (isTyping && event.key === "Escape") event.target.blur();
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;

  const rows = [...document.querySelectorAll("[data-row]")];
  const row = document.activeElement.closest("tr");
  const control = [...document.querySelectorAll("[data-key]")].find((element) => element.dataset.key === event.key);
  if (control) {
    control.matches("a") ? control.click() : control.focus();
  } else if (event.key === "j" || event.key === "k") {
    const current = rows.indexOf(row?.querySelector("[data-row]"));
    rows[Math.max(0, current + (event.key === "j" ? 1 : -1))]?.focus();
  } else if (event.key === "x") {
    row?.querySelector("[type=checkbox]")?.click();
  } else if (event.key === "t") {
    document.querySelector("#tick-all")?.click();
  } else {
    return;
  }
  event.preventDefault();
});

document.querySelector("#tick-all")?.addEventListener("change", (event) => {
  for (const box of document.querySelectorAll("[type=checkbox][name=alerts]")) box.checked = event.target.checked;
});

// A map zooms without script too, but then towards its top left corner.
for (const map of document.querySelectorAll(".map")) {
  map.querySelector("select").addEventListener("change", () => {
    const frame = map.querySelector("div");
    frame.scrollTo((frame.scrollWidth - frame.clientWidth) / 2, (frame.scrollHeight - frame.clientHeight) / 2);
  });
}

const ownZone = document.querySelector("#own-zone");
if (ownZone) {
  const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
  ownZone.hidden = [ownZone.dataset.shown, ...[...ownZone.form.elements].map((button) => button.value)].includes(zone);
  ownZone.value = zone;
  ownZone.textContent = `Show ${zone}`;
}

// The count of all alerts is the same on every worker. The page is not reloaded, since someone may be typing in it.
const POLL_MILLISECONDS = 10_000;
const news = document.querySelector("#news");
const title = document.title;

async function lookForNews() {
  const answer = await fetch("/api/alerts?status=all&limit=1");
  const count = answer.ok ? (await answer.json()).total - news.dataset.alerts : 0;
  if (count <= 0) return;
  news.querySelector("b").textContent = count === 1 ? "1 new alert has come." : `${count} new alerts have come.`;
  news.hidden = false;
  document.title = `(${count}) ${title}`;
}

if (news) setInterval(lookForNews, POLL_MILLISECONDS);
