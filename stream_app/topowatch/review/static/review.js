// Keyboard shortcuts and "tick all". Everything else works without script.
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
  } else {
    return;
  }
  event.preventDefault();
});

document.querySelector("#tick-all")?.addEventListener("change", (event) => {
  for (const box of document.querySelectorAll("[type=checkbox][name=alerts]")) box.checked = event.target.checked;
});
