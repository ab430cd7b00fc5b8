// Three screens, of which the address names one.

import { deviceInfo } from "../lib/index.js";
import { showFacts, startTesting } from "./device.js";
import { byId, sentence } from "./dom.js";
import { addFiles, startEnlarging } from "./enlarge.js";
import { playFiles, startLive, stopPlaying } from "./live.js";

const SCREENS = ["enlarge", "live", "device"];
const ADVICE = "Turn on hardware acceleration in the browser's settings, or try another browser.";

const current = (): string => SCREENS.find((name) => location.hash === `#${name}`) ?? SCREENS[0];

function showScreen(): void {
  for (const name of SCREENS) byId(`${name}-screen`).hidden = name !== current();
  for (const link of document.querySelectorAll<HTMLAnchorElement>("nav a")) link.ariaCurrent = link.hash === `#${current()}` ? "page" : null;
  if (current() !== "live") stopPlaying();
}

function receive(event: Event, transfer: DataTransfer | null): void {
  const files = Array.from(transfer?.files ?? []);
  if (files.length === 0) return;
  event.preventDefault();
  if (current() === "live") return playFiles(files);
  location.hash = "enlarge";
  addFiles(files);
}

async function checkDevice(): Promise<void> {
  try {
    const info = await deviceInfo();
    showFacts(info);
    if (info.defect) byId("trouble").textContent = `${sentence(info.defect)} ${ADVICE}`;
    else if (!info.features.includes("float32-targets")) {
      byId("trouble").textContent = "This browser cannot draw to 32-bit floats, so results are less exact, and some models will not run.";
    }
  } catch (error) {
    byId("facts").hidden = true;
    byId("trouble").textContent = `Nothing can run here. ${sentence(error)} ${(error as { kind?: string }).kind === "NoDriver" ? ADVICE : ""}`;
  }
}

byId("trouble").textContent = "";
startEnlarging();
startLive();
startTesting();
showScreen();
onhashchange = showScreen;
document.onpaste = (event) => receive(event, event.clipboardData);
ondragover = (event) => {
  event.preventDefault();
  document.body.className = "dragging";
};
ondragleave = () => (document.body.className = "");
ondrop = (event) => {
  document.body.className = "";
  receive(event, event.dataTransfer);
};
void checkDevice();
