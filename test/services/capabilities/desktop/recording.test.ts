import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import * as fs from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import * as Effect from "effect/Effect";
import * as Exit from "effect/Exit";
import * as ManagedRuntime from "effect/ManagedRuntime";
import * as Scope from "effect/Scope";
import {
  afterAll,
  afterEach,
  beforeAll,
  beforeEach,
  describe,
  expect,
  inject,
  it,
  onTestFinished,
} from "vitest";
import { ownedName } from "../../../../src/native/process/Owner.ts";
import { Processes } from "../../../../src/native/process/Processes.ts";
import { makeRecorder } from "../../../../src/services/capabilities/desktop/Recording.ts";
import {
  sweepDrafts,
  usableStem,
} from "../../../../src/services/capabilities/desktop/Recording.ts";
import { descendantsOf, stillRunning } from "../../../support/Workspace.ts";

const runtime = ManagedRuntime.make(Processes.layer);
afterAll(() => runtime.dispose());
const run = (effect) => runtime.runPromise(effect);
const failure = async (effect) => (await run(Effect.flip(effect))).message;

let folder, scope;
const close = () => run(Scope.close(scope, Exit.void));
beforeEach(() => {
  // ffmpeg gives `%d` and `:` a meaning in a path.
  folder = fs.mkdtempSync(join(tmpdir(), "belay-recording %d:"));
  scope = Scope.makeUnsafe();
});
afterEach(async () => {
  await close();
  fs.rmSync(folder, { recursive: true, force: true });
});

const recorderWith = (env, more = {}) =>
  run(
    Scope.provide(
      makeRecorder({ folder, env: { PATH: process.env.PATH, ...env }, ...more }),
      scope,
    ),
  );
const files = () => fs.readdirSync(folder).toSorted();

const ffmpegs = () =>
  stillRunning(descendantsOf(process.pid)).filter(({ args }) => args.includes("x11grab"));

it("takes only names that make an ordinary file everywhere", () => {
  expect(["demo", "a b.MP4", "été.v2"].map(usableStem)).toEqual(["demo", "a b", "été.v2"]);
  const unusable = [
    "",
    "a/b",
    "a\\b",
    "..",
    ".mp4",
    "c:a",
    "a\0",
    "a\n",
    "nul.mp4",
    "é".repeat(101),
  ];
  expect(unusable.filter((name) => usableStem(name) !== undefined)).toEqual([]);
});

describe.skipIf(process.platform !== "linux")("without a screen to record", () => {
  it.each([
    [{}, /DISPLAY is not set/],
    [{ DISPLAY: "none", WAYLAND_DISPLAY: "none" }, /Wayland.*recordScreenCommand/],
    [{ DISPLAY: "none", PATH: "" }, /needs ffmpeg.*not found.*Install it\.$/],
  ])("start says why for %j, and leaves nothing", async (env, why) => {
    const recorder = await recorderWith(env);
    expect(await failure(recorder.start)).toMatch(why);
    expect(await failure(recorder.save("a"))).toMatch(/none is running/);
    expect(files()).toEqual([]);
  });

  it("closing does not wait for a start that hangs, and leaves nothing", async () => {
    const programs = fs.mkdtempSync(join(tmpdir(), "belay-ffmpeg-"));
    onTestFinished(() => fs.rmSync(programs, { recursive: true }));
    const script =
      '#!/bin/sh\ncase "$*" in *x11grab*) : > "$0.began"; while read -r _; do :; done;; esac';
    fs.writeFileSync(join(programs, "ffmpeg"), script, { mode: 0o700 });
    const recorder = await recorderWith({ DISPLAY: "none", PATH: programs });
    const starting = runtime.runPromiseExit(recorder.start);
    await expect.poll(() => fs.existsSync(join(programs, "ffmpeg.began"))).toBe(true);
    expect(ffmpegs()).toHaveLength(1);
    await close();
    expect([ffmpegs(), files()]).toEqual([[], []]);
    expect(Exit.hasInterrupts(await starting)).toBe(true);
  });

  it("a sweep keeps the drafts of the living, and recent ones of other machines", () => {
    const [living, recent, old] = ["$&", "00000000", "11111111"].map(
      (machine) => `.draft-${ownedName().replace(/^\w+/, machine)}`,
    );
    for (const name of [living, recent, old, "kept"]) fs.mkdirSync(join(folder, name));
    for (const name of [living, old, "kept"]) fs.utimesSync(join(folder, name), 0, 0);
    sweepDrafts(folder);
    expect(files()).toEqual([living, recent, "kept"].toSorted());
  });
});

const startScreen = async () => {
  const args = ["-screen", "0", "321x241x24", "-nolisten", "tcp", "-noreset", "-displayfd", "1"];
  const server = spawn("Xvfb", [...args, "-wr"], { stdio: ["ignore", "pipe", "ignore"] });
  const ended = once(server, "exit");
  const DISPLAY = `:${String((await once(server.stdout, "data"))[0]).trim()}`;
  return { env: { DISPLAY }, stop: () => (server.kill(), ended) };
};

const probe = (path) => {
  const args = ["-v", "error", "-of", "json", "-show_format", "-show_streams", "file:" + path];
  const { format, streams } = JSON.parse(execFileSync("ffprobe", args));
  return { ...streams[0], durationMs: format.duration * 1000 };
};

describe.skipIf(!inject("hasDesktop"))("on a screen of odd size", () => {
  let screen;
  beforeAll(async () => void (screen = await startScreen()));
  afterAll(() => screen.stop());

  it("a recording shows the screen, for as long as it says and as time passed", async () => {
    const recorder = await recorderWith(screen.env);
    fs.writeFileSync(join(folder, "demo.mp4"), "mine");
    const beforeStart = performance.now();
    expect(await run(recorder.start)).toEqual({ wasPriorRecordingCancelled: false });
    const afterStart = performance.now();
    await sleep(3000);
    const beforeSave = performance.now();
    const saved = await run(recorder.save("demo"));
    const afterSave = performance.now();

    expect(saved).toMatchObject({
      path: join(folder, "demo-2.mp4"),
      wasSaveAsFilenameIgnored: false,
    });
    expect(files()).toEqual(["demo-2.mp4", "demo.mp4"]);
    expect(fs.readFileSync(join(folder, "demo.mp4"), "utf8")).toBe("mine");
    expect(fs.statSync(saved.path).mode & 0o777).toBe(0o600);
    expect(ffmpegs()).toEqual([]);

    const video = probe(saved.path);
    expect(video).toMatchObject({
      codec_name: "h264",
      pix_fmt: "yuv420p",
      width: 322,
      height: 242,
    });
    expect(Math.abs(video.durationMs - saved.recordingDurationMs)).toBeLessThan(2);
    expect(video.durationMs).toBeGreaterThan(beforeSave - afterStart - 1200);
    expect(video.durationMs).toBeLessThan(afterSave - beforeStart + 100);

    // One grey pixel for each frame of the white screen.
    const output = ["-s", "1x1", "-pix_fmt", "gray", "-f", "rawvideo", "-"];
    const decoded = spawnSync("ffmpeg", ["-v", "error", "-i", "file:" + saved.path, ...output]);
    expect(String(decoded.stderr)).toBe("");
    expect(decoded.stdout).toHaveLength(Number(video.nb_frames));
    expect(Math.min(...decoded.stdout)).toBeGreaterThan(230);
  });

  it("one that has reached its bound is saved once, and not under a path", async () => {
    const recorder = await recorderWith(screen.env, { longestMs: 400 });
    await run(recorder.start);
    await expect.poll(ffmpegs).toEqual([]);
    const saves = [recorder.save("../demo"), Effect.flip(recorder.save("again"))];
    const [saved, refused] = await run(Effect.all(saves, { concurrency: 2 }));
    expect(saved.wasSaveAsFilenameIgnored).toBe(true);
    expect(saved.recordingDurationMs).toBeLessThanOrEqual(400);
    expect(refused.message).toMatch(/none is running/);
    expect(files()).toEqual([basename(saved.path)]);
    expect(files()[0]).toMatch(/^recording-[\dTZ-]+\.mp4$/);
  });

  it("one whose ffmpeg was killed is saved as far as it got", async () => {
    const recorder = await recorderWith(screen.env);
    await run(recorder.start);
    const captured = join(folder, files()[0], "captured.mp4");
    const fragments = () => fs.readFileSync(captured, "latin1").split("moof").length - 1;
    await expect.poll(fragments).toBeGreaterThan(4);
    process.kill(ffmpegs()[0].pid, "SIGKILL");
    expect(probe((await run(recorder.save(undefined))).path).durationMs).toBeGreaterThan(200);
  });

  it("racing starts leave one recording, and discard and close leave nothing", async () => {
    const [machine] = ownedName().split(".");
    fs.mkdirSync(join(folder, `.draft-${machine}.${process.pid}.killed.00000000`));
    const recorder = await recorderWith(screen.env);
    const starts = await run(Effect.all([recorder.start, recorder.start], { concurrency: 2 }));
    expect(starts.map((start) => start.wasPriorRecordingCancelled)).toEqual([false, true]);
    expect([ffmpegs().length, files().length]).toEqual([1, 1]);

    expect(await run(recorder.discard)).toEqual({ wasRecording: true });
    expect(await run(recorder.discard)).toEqual({ wasRecording: false });
    expect([ffmpegs(), files()]).toEqual([[], []]);

    await run(recorder.start);
    await close();
    expect([ffmpegs(), files()]).toEqual([[], []]);
    expect(await failure(recorder.start)).toMatch(/released/);
  });

  it("a display that cannot be opened is reported in ffmpeg's words", async () => {
    const recorder = await recorderWith({ DISPLAY: `${screen.env.DISPLAY}.7` });
    expect(await failure(recorder.start)).toMatch(/ffmpeg exited.*open display.*Check that/);
    expect(files()).toEqual([]);
  });
});
