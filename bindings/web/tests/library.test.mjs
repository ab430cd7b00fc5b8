// The package, called as a page would call it.

/* global lib, floats, failure, bitmap, pixels, family */

import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { built, command, furthest, made, open, samples, scratch, serve } from "./rig.mjs";

const server = await serve(built);

/** What the functions below find in the page. */
function helpers() {
  globalThis.floats = async (name) => {
    const file = await (await fetch(`/fixtures/${name}.npy`)).arrayBuffer();
    return new Float32Array(file, 10 + new DataView(file).getUint16(8, true));
  };
  globalThis.failure = (promise) => promise.then(() => "no error", (error) => `${error.kind ?? error.name}: ${error.message}`);
  globalThis.bitmap = (bytes) => createImageBitmap(new Blob([new Uint8Array(bytes)]));
  globalThis.pixels = (canvas) => [...canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data];
  /** Opens a model of `fixtures/operators`. What it gives runs that, and tells how far it is from onnxruntime. */
  globalThis.family = async (name, options) => {
    const session = await lib.InferenceSession.create(`/fixtures/operators/${name}.onnx`, options);
    const [input, expected] = await Promise.all([floats("operators/input"), floats(`operators/${name}`)]);
    return Object.assign(async () => {
      const got = Object.values(await session.run({ x: new lib.Tensor(input, [1, 6, 4, 6]) })).flatMap(({ data }) => Array.from(data, Number));
      return got.length === expected.length ? Math.max(...got.map((value, at) => Math.abs(value - expected[at]))) : Infinity;
    }, { session });
  };
}

/** `expected` matches what may reach the console. */
async function inPage(work, argument, expected = /^$/) {
  const page = await open(`${server}/blank.html`, {}, helpers);
  await page.evaluate(async () => void (globalThis.lib = await import("/fragconv.mjs")));
  const result = await page.evaluate(work, argument);
  assert.deepEqual(page.complaints.filter((complaint) => !expected.test(complaint)), []);
  return result;
}

test("quick: a program for onnxruntime-web gets onnxruntime's results, in the model's types", async () => {
  const { errors, types, values, refusals } = await inPage(async () => {
    const runs = await Promise.all([
      family("exported", { executionProviders: ["wasm"] }), family("detecting"), family("products", { extra: { fragconv: { engine: "classic" } } }),
    ]);
    const session = await lib.InferenceSession.create(await (await fetch("/fixtures/defaults/quantise-zeros/model.onnx")).arrayBuffer());
    const x = new lib.Tensor("float32", [0, 1, 2, 3, 4, 255], [6]), outputs = await session.run({ x });
    const refusals = await Promise.all([
      lib.InferenceSession.create(new Uint8Array([8, 1, 58, 99])), lib.InferenceSession.create("/none.onnx"),
      family("exported", { extra: { fragconv: { engine: "compute" } } }), session.run({ x: new lib.Tensor("int32", [1, 2, 3, 4, 5, 6], [6]) }),
      session.run({ x: new lib.Tensor("float32", [1, 2], [2]) }), session.release().then(() => session.run({ x })),
    ].map(failure));
    const errors = await Promise.all(runs.map((run) => run()));
    return { errors, types: Object.values(outputs).map(({ type, data }) => [type, data.constructor.name]), values: [...outputs.y.data], refusals };
  }, null, /404/);
  assert.ok(errors.every((error) => error < 1e-4), `${errors}`);
  assert.deepEqual([types, values], [[["uint8", "Uint8Array"], ["float32", "Float32Array"], ["uint8", "Uint8Array"]], [0, 1, 2, 3, 4, 255]]);
  [/^Invalid: /, /^Io: .*404/, /^Unsupported: .*compute/, /^Invalid: .*float32.*int32/, /^Invalid: .*\[6\].*\[2\]/, /released/]
    .forEach((pattern, at) => assert.match(refusals[at], pattern));
});

test("quick: a lost context and a panic are errors, and what comes next works", async () => {
  const { lost, panic, errors } = await inPage(async () => {
    const { prototype } = WebGL2RenderingContext, { drawArrays } = prototype;
    const atNextDraw = (act) => (prototype.drawArrays = function () {
      prototype.drawArrays = drawArrays;
      act(this);
    });
    const first = await family("exported");
    await first();
    atNextDraw((gl) => gl.getExtension("WEBGL_lose_context").loseContext());
    const lost = [await failure(first()), await failure(first())];
    await first.session.release();
    const [second, bystander] = [await family("exported"), await family("exported")], errors = [await second()];
    atNextDraw(() => null.oops);
    const panic = await failure(second());
    return { lost, panic, errors: [...errors, await bystander(), await second(), await (await family("exported"))()] };
  }, null, /CONTEXT_LOST/);
  lost.forEach((message) => assert.match(message, /^Driver: .*context was lost/));
  assert.match(panic, /^Panic: .*oops/);
  assert.ok(errors.every((error) => error < 1e-4), `${errors}`);
});

test("upscale draws what the command writes, and reads nothing back", async () => {
  // A bitmap multiplies colours by alpha and rounds them, which a network amplifies. These come back as they were.
  const colours = [..."rgb"].map((name) => `${name}='if(lt(X,24),${name}(X,Y),round(round(${name}(X,Y)*191/255)*255/191))'`).join(":");
  const file = made("soft.png", "-vf", `crop=48:32:120:80,format=rgba,geq=${colours}:a='if(lt(X,24),255,191)'`);
  command("upscale", file, "-o", "large.png", "--denoise", "light");
  const { drawn, size, read, enlarged } = await inPage(async ([bytes, raw]) => {
    const [source, canvas, { prototype }] = [await bitmap(bytes), document.createElement("canvas"), WebGL2RenderingContext];
    await lib.upscale(source, canvas, { denoise: "light" });
    let read = 0;
    const { readPixels } = prototype;
    prototype.readPixels = () => read++;
    await lib.upscale(source, canvas, { denoise: "light" });
    prototype.readPixels = readPixels;
    const upscaler = await lib.Upscaler.create({ denoise: "light" });
    const { data } = await upscaler.enlarge(new ImageData(new Uint8ClampedArray(raw), 48));
    return { drawn: pixels(canvas), size: [canvas.width, canvas.height], read, enlarged: [...data] };
  }, [[...readFileSync(file)], [...samples(file)]]);
  const expected = samples(join(scratch, "large.png"));
  assert.deepEqual([size, read], [[96, 64], 0]);
  assert.ok(furthest(enlarged, expected) <= 1);
  // A canvas rounds in the same way.
  assert.ok(furthest(drawn, expected) <= 2, `${furthest(drawn, expected)}`);
});

test("a result that is larger than the context's canvas is drawn in pieces that join", async () => {
  const { size, wrong } = await inPage(async () => {
    const [source, canvas] = [new ImageData(1100, 3), new OffscreenCanvas(1, 1)];
    source.data.set(source.data.map((_, at) => (at % 4 === 3 ? 255 : (at * 7) % 251)));
    await lib.upscale(source, canvas, { model: "/fixtures/picture-networks/nhwc-x2.onnx" });
    const upscaler = await lib.Upscaler.create({ model: "/fixtures/picture-networks/nhwc-x2.onnx" }), { data } = await upscaler.enlarge(source);
    return { size: [canvas.width, canvas.height], wrong: pixels(canvas).filter((level, at) => Math.abs(level - data[at]) > 1).length };
  });
  assert.deepEqual([size, wrong], [[2200, 6], 0]);
});

test("quick: a session between the page's textures leaves the page's state alone, also while it waits", async () => {
  const { size, result, states, turns } = await inPage(async () => {
    const gl = document.createElement("canvas").getContext("webgl2");
    const texture = (width, height, data) => {
      const texture = gl.createTexture();
      gl.bindTexture(gl.TEXTURE_2D, texture);
      gl.texImage2D(gl.TEXTURE_2D, 0, gl.RGBA8, width, height, 0, gl.RGBA, gl.UNSIGNED_BYTE, data);
      return { texture, width, height };
    };
    const [input, output] = [texture(2, 1, new Uint8Array([10, 20, 30, 255, 40, 50, 60, 255])), texture(2, 1, null)];
    gl.bindFramebuffer(gl.FRAMEBUFFER, gl.createFramebuffer());
    gl.framebufferTexture2D(gl.FRAMEBUFFER, gl.COLOR_ATTACHMENT0, gl.TEXTURE_2D, output.texture, 0);
    [gl.BLEND, gl.SCISSOR_TEST, gl.CULL_FACE, gl.RASTERIZER_DISCARD].forEach((name) => gl.enable(name));
    gl.scissor(0, 0, 0, 0);
    gl.colorMask(false, true, false, true);
    gl.blendFunc(gl.ZERO, gl.SRC_ALPHA);
    gl.pixelStorei(gl.UNPACK_FLIP_Y_WEBGL, true);
    gl.bindBuffer(gl.PIXEL_UNPACK_BUFFER, gl.createBuffer());
    gl.bindSampler(0, gl.createSampler());
    gl.activeTexture(gl.TEXTURE3);
    const names = Object.keys(WebGL2RenderingContext).filter((name) => !/^(UNIFORM_BLOCK|VERTEX_ATTRIB)/.test(name) &&
      /_BINDING|^(BLEND|BLEND_(SRC|DST)_.*|SCISSOR_.*|CULL_FACE|DITHER|VIEWPORT|COLOR_WRITEMASK|CURRENT_PROGRAM|ACTIVE_TEXTURE|(UN)?PACK_.*)$/.test(name));
    const seen = new Map(), id = (value) => (value?.constructor.name.startsWith("WebGL") ? seen.set(value, seen.get(value) ?? seen.size).get(value) : value);
    const state = () => JSON.stringify(names.map((name) => id(gl.getParameter(gl[name])))), states = new Set([state()]);
    let turns = 0;
    const timer = setInterval(() => states.add(state()) && turns++);
    const session = await lib.TextureSession.create(gl, "/fixtures/media/swap-red-and-blue.onnx"), size = await session.outputSize(input);
    await session.run(input, output);
    await session.release();
    clearInterval(timer);
    const result = new Uint8Array(8);
    gl.readPixels(0, 0, 2, 1, gl.RGBA, gl.UNSIGNED_BYTE, result);
    return { size, result: [...result], states: states.add(state()).size, turns };
  }, null, /GPU stall/);
  assert.deepEqual([size, result, states], [{ width: 2, height: 1 }, [30, 20, 10, 255, 60, 50, 40, 255], 1]);
  assert.ok(turns > 3);
});

test("in a worker, a run tells its progress, can be ended, and refuses what 32 bits cannot hold", async () => {
  const { progress, ended, refusals, grey } = await inPage(async () => {
    const work = async (address) => {
      const { Upscaler } = await import(address), failure = (promise) => promise.then(() => "no error", (error) => `${error.kind}: ${error.message}`);
      const [upscaler, progress, controller] = [await Upscaler.create({ tile: 32, denoise: "none" }), [], new AbortController()];
      const picture = { width: 48, height: 16, channels: 1, data: new Uint8Array(48 * 16).fill(100) };
      const ended = await failure(upscaler.enlarge(picture, { signal: controller.signal, onProgress: () => controller.abort(new Error("enough")) }));
      const { data } = await upscaler.enlarge(picture, { onProgress: (done, total) => progress.push([done, total]) });
      const huge = await Upscaler.create({ scale: 2 ** 16 });
      const refusals = [huge.enlarge(picture), upscaler.enlarge({ ...picture, width: 2 ** 16, height: 2 ** 16 }), upscaler.enlarge({ ...picture, width: 2 ** 32 + 48 })];
      postMessage({ progress, ended, refusals: await Promise.all(refusals.map(failure)), grey: data[1000] });
    };
    const script = `(${work})("${location.origin}/fragconv.mjs").catch((error) => postMessage({ ended: error.stack }))`;
    const worker = new Worker(URL.createObjectURL(new Blob([script])));
    return new Promise((resolve) => (worker.onmessage = ({ data }) => resolve(data)));
  });
  assert.match(ended, /enough/);
  assert.ok(progress.length > 1 && progress.every(([done, total], at) => done === at + 1 && total === progress.length), `${progress}`);
  refusals.forEach((message) => assert.match(message, /^(TooLarge|Invalid): /));
  assert.ok(Math.abs(grey - 100) <= 1);
});

test("a browser that lacks an extension gets another way, or a reason", async () => {
  const without = (names) => inPage(async (names) => {
    const { prototype } = WebGL2RenderingContext, { getExtension, getSupportedExtensions } = prototype;
    prototype.getExtension = function (name) { return names.includes(name) ? null : getExtension.call(this, name); };
    prototype.getSupportedExtensions = function () { return getSupportedExtensions.call(this).filter((name) => !names.includes(name)); };
    const draw = async () => {
      const canvas = new OffscreenCanvas(1, 1);
      await lib.upscale(new ImageData(new Uint8ClampedArray(256).map((_, at) => (at % 4 === 3 ? 255 : 90)), 8), canvas, { denoise: "none" });
      return [await lib.deviceInfo(), pixels(canvas)[400]];
    };
    return draw().catch((error) => `${error.kind}: ${error.message}`);
  }, names, /stored in f16/);
  const outcome = await without(["EXT_color_buffer_float", "EXT_float_blend", "KHR_parallel_shader_compile", "WEBGL_debug_renderer_info"]);
  assert.deepEqual([outcome[0].features, outcome[0].renderer, outcome[0].software], [["uniform-blocks"], "WebKit WebGL", true], `${outcome}`);
  assert.ok(Math.abs(outcome[1] - 90) <= 1, `${outcome}`);
  assert.match(await without(["EXT_color_buffer_float", "EXT_color_buffer_half_float"]), /^NoDriver: .*cannot draw to float/);
});
