// A video or the camera, frame by frame through a model. Frames that come while one is being drawn are left out.

import { Upscaler } from "../lib/index.js";
import { byId, onFiles, sentence, short } from "./dom.js";
import { ModelMenu } from "./models.js";

/** Gives the video its source. */
type Source = () => Promise<MediaStream | string>;

const video = byId<HTMLVideoElement>("video"), canvas = byId<HTMLCanvasElement>("frame");
const models = new ModelMenu(byId("live-model"), () => void (source && play(source)));
/** It is kept after a failure, so that choosing another model is enough. */
let source: Source | undefined;
let playing: AbortController | undefined;

function nextFrame(signal: AbortSignal): Promise<void> {
  return new Promise((resolve) => {
    const done = (): void => resolve(signal.removeEventListener("abort", done));
    signal.addEventListener("abort", done);
    if (signal.aborted) done();
    else if (video.requestVideoFrameCallback) video.requestVideoFrameCallback(done);
    else requestAnimationFrame(done);
  });
}

async function drawFrames(upscaler: Upscaler, signal: AbortSignal): Promise<never> {
  // Drivers still compile during the second frame.
  for (let frame = 0; frame < 2; frame++) await upscaler.draw(video, canvas, { signal });
  byId("rate").textContent = "Measuring…";
  for (let [start, frames] = [performance.now(), 0]; ;) {
    // The next frame may come while this one is drawn.
    await Promise.all([nextFrame(signal), upscaler.draw(video, canvas, { signal })]);
    signal.throwIfAborted();
    const seconds = (performance.now() - start) / 1e3;
    frames++;
    if (seconds < 1) continue;
    byId("rate").textContent = `${short(frames / seconds)} frames a second, ${video.videoWidth}×${video.videoHeight} to ${canvas.width}×${canvas.height}`;
    [start, frames] = [performance.now(), 0];
  }
}

function end(): void {
  playing?.abort();
  video.pause();
  (video.srcObject as MediaStream | null)?.getTracks().forEach((track) => track.stop());
  URL.revokeObjectURL(video.src);
  video.removeAttribute("src");
  video.srcObject = null;
  show(false);
}

function show(isPlaying: boolean): void {
  byId("frames").hidden = byId<HTMLButtonElement>("stop").disabled = !isPlaying;
  byId("live-empty").hidden = isPlaying;
  byId("rate").textContent = isPlaying ? "Starting…" : "";
  byId("live-trouble").textContent = "";
  canvas.width = canvas.height = 1;
}

async function play(from: Source): Promise<void> {
  end();
  const controller = (playing = new AbortController()), { signal } = controller;
  source = from;
  show(true);
  let upscaler: Upscaler | undefined;
  try {
    upscaler = await Upscaler.create(models.options);
    signal.throwIfAborted();
    const media = await from();
    if (signal.aborted) return typeof media === "string" ? URL.revokeObjectURL(media) : media.getTracks().forEach((track) => track.stop());
    Object.assign(video, typeof media === "string" ? { src: media } : { srcObject: media });
    video.onerror = () => controller.abort(new Error("this is not a video, or is damaged, or is of a kind that this browser cannot play"));
    await video.play();
    if (video.videoWidth === 0) throw new Error("this file has no video that this browser can show");
    await drawFrames(upscaler, signal);
  } catch (error) {
    if (playing !== controller) return;
    const cause = signal.reason ?? error;
    end();
    byId("live-trouble").textContent = sentence(cause);
  } finally {
    await upscaler?.release();
  }
}

async function camera(): Promise<MediaStream> {
  if (!navigator.mediaDevices) throw new Error("a browser offers the camera only to pages from https or localhost");
  return navigator.mediaDevices.getUserMedia({ video: { width: 640, height: 360 } }).catch(({ message }: Error) => {
    throw new Error(`the camera did not start: ${message.toLowerCase()}`);
  });
}

/** An ONNX file becomes the model. */
export function playFiles(files: File[]): void {
  for (const file of files) {
    if (/\.onnx$/i.test(file.name)) models.use(file);
    else void play(async () => URL.createObjectURL(file));
  }
}

export function stopPlaying(): void {
  end();
  source = playing = undefined;
}

export function startLive(): void {
  const shown = byId<HTMLSelectElement>("shown");
  onFiles(byId("clip"), playFiles);
  byId("camera").onclick = () => play(camera);
  byId("stop").onclick = stopPlaying;
  shown.onchange = () => (canvas.style.visibility = shown.value === "before" ? "hidden" : "");
}
