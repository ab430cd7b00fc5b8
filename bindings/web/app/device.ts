// The self-test and the benchmark, and their report.

import type { BenchLine, DeviceInfo, SelfTest } from "../lib/index.js";
import { inBackground } from "./background.js";
import { byId, el, sentence, short } from "./dom.js";

const LISTED_FAILURES = 10;
const progress = byId<HTMLProgressElement>("testing"), report = byId<HTMLAnchorElement>("report");

export function showFacts(info: DeviceInfo): void {
  const facts = [
    ["Renderer", info.renderer + (info.software ? ", in software" : "")],
    ["Limits", `Textures of ${info.texture_size}, ${info.array_layers} layers, ${info.draw_buffers} draw buffers`],
    ["Features", info.features.join(", ") || "None"],
    ["Shaders are shaped for", info.shaped_for],
    ...info.workarounds.map((workaround) => ["Workaround", sentence(workaround)]),
  ];
  byId("facts").replaceChildren(...facts.flatMap(([name, fact]) => [el("dt", {}, name), el("dd", {}, fact)]));
}

function showChecks({ passed, failed, checks }: SelfTest): void {
  Object.assign(byId("checked"), { textContent: `${passed} checks passed, ${failed} failed.`, className: failed ? "bad" : "" });
  const failures = checks.filter((check) => check.failure).slice(0, LISTED_FAILURES);
  byId("failures").replaceChildren(...failures.map(({ name, failure }) => el("li", {}, `${name}: ${failure}`)));
}

function showTimes(lines: BenchLine[]): void {
  const row = (model: string): HTMLElement => {
    const both = lines.filter((line) => line.model === model), [classic, fragment] = both.map((line) => line.median_ms);
    const ratio = !classic || !fragment ? "" : `${short(Math.max(classic / fragment, fragment / classic))}× ${classic > fragment ? "faster" : "slower"}`;
    const name = model.replace(/kernel=(\d+),in=(\d+),out=(\d+),size=(\d+)x/, "$1×$1, $2 to $3 channels, $4×");
    const times = both.map((line) => (line.median_ms ? `${short(line.median_ms)}\u00a0ms` : `${line.status}: ${line.reason}`));
    return el("tr", {}, ...[name, ...times, ratio].map((text) => el("td", {}, text)));
  };
  byId<HTMLTableElement>("times").tBodies[0].replaceChildren(...[...new Set(lines.map((line) => line.model))].map(row));
  byId("times").hidden = false;
  byId("timed").textContent = "Median times, with upload and readback. Each result was held to the CPU's.";
}

async function test(signal: AbortSignal): Promise<void> {
  const follow = (id: string, what: string): Parameters<typeof inBackground>[2] => {
    Object.assign(byId(id), { textContent: "Starting…", className: "" }).after(progress);
    progress.removeAttribute("value");
    return { signal, onProgress: (done, total) => ([progress.value, byId(id).textContent] = [done / total, `${done} of ${total} ${what}…`]) };
  };
  let step = "checked";
  try {
    const selftest = await inBackground("selfTest", null, follow(step, "checks"));
    showChecks(selftest);
    const lines = await inBackground("benchmark", null, follow((step = "timed"), "timings"));
    showTimes(lines);
    // What `bench --compare` has no use for rides on the first line.
    const about = { browser: navigator.userAgent, selftest };
    const text = lines.map((line, index) => `${JSON.stringify(index ? line : { ...line, ...about })}\n`);
    URL.revokeObjectURL(report.href);
    Object.assign(report, { href: URL.createObjectURL(new Blob(text, { type: "application/json" })), hidden: false });
  } catch (error) {
    Object.assign(byId(step), signal.aborted ? { textContent: "Cancelled." } : { textContent: sentence(error), className: "bad" });
  }
}

export function startTesting(): void {
  const [start, cancel] = [byId("test"), byId("end-test")];
  start.onclick = async () => {
    const controller = new AbortController();
    cancel.onclick = () => controller.abort();
    start.hidden = report.hidden = byId("times").hidden = true;
    cancel.hidden = progress.hidden = false;
    byId("timed").textContent = "Not run yet.";
    byId("failures").replaceChildren();
    cancel.focus();
    await test(controller.signal);
    const hadFocus = document.activeElement === cancel;
    [start.hidden, cancel.hidden, progress.hidden] = [false, true, true];
    if (hadFocus) (report.hidden ? start : report).focus();
  };
}
