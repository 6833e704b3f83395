// Every page works without this. It updates a live page in place, skips empty pages and adds copy buttons.
"use strict";

const PAUSE_MS = 1000;
const PATIENCE_MS = 15000;
const FOCUSABLE = "a, button, summary, [tabindex]";

/** What the server last sent for each region. The page's own copy changes when it is used. */
const sent = new Map([...document.querySelectorAll("[data-region]")].map((region) => [region.id, region.innerHTML]));

/** Replaces a region, and keeps what the user has opened, scrolled to and focused in it. */
function replace(old, fresh) {
  const focused = old.contains(document.activeElement) ? document.activeElement : null;
  const opened = [...old.querySelectorAll("details")].map((details) => details.open);
  const scrolled = [...old.querySelectorAll(".log")].map((log) => log.scrollTop);
  old.replaceWith(fresh);
  fresh.querySelectorAll("details").forEach((details, index) => (details.open = Boolean(opened[index])));
  fresh.querySelectorAll(".log").forEach((log, index) => (log.scrollTop = scrolled[index] ?? 0));
  const isSame = (other) => other.tagName === focused?.tagName && other.href === focused.href;
  [...fresh.querySelectorAll(FOCUSABLE)].find(isSame)?.focus({ preventScroll: true });
}

function announce() {
  const announcer = document.getElementById("announcer");
  const news = [...document.querySelectorAll("[data-announce]")].map((part) => part.textContent).join(". ");
  if (announcer.textContent !== news) announcer.textContent = news;
}

/** Returns whether the page is still live. */
async function update() {
  const here = location.origin + location.pathname + location.search;
  const response = await fetch(here, { signal: AbortSignal.timeout(PATIENCE_MS) });
  if (response.status >= 500) throw new Error(response.statusText);
  if (response.redirected || !response.ok) {
    location.replace(response.url);
    return false;
  }
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  for (const fresh of page.querySelectorAll("[data-region]")) {
    const old = document.getElementById(fresh.id);
    if (!old || sent.get(fresh.id) === fresh.innerHTML) continue;
    sent.set(fresh.id, fresh.innerHTML);
    replace(old, fresh);
  }
  announce();
  return page.body.hasAttribute("data-live");
}

async function follow() {
  const offline = document.getElementById("offline");
  for (let isLive = true, took = 0; isLive; ) {
    // A page that is costly for the broker is asked for less often.
    await new Promise((wake) => setTimeout(wake, Math.min(Math.max(PAUSE_MS, 10 * took), PATIENCE_MS)));
    if (document.hidden) continue;
    const started = performance.now();
    try {
      isLive = await update();
      offline.hidden = true;
    } catch {
      offline.hidden = false;
    }
    took = performance.now() - started;
  }
}

if (document.body.hasAttribute("data-live")) follow();

const further = document.querySelector("[data-keep-looking] + .pager [rel=next]");
if (further) location.replace(further.href);

for (const button of navigator.clipboard ? document.querySelectorAll(".copy") : []) {
  button.hidden = false;
  button.addEventListener("click", async () => {
    const copying = navigator.clipboard.writeText(button.nextElementSibling.textContent);
    button.textContent = await copying.then(() => "Copied", () => "Not allowed");
    setTimeout(() => (button.textContent = "Copy"), 2 * PAUSE_MS);
  });
}
