// Run by tests/commands/dap.rs, in a folder that has the scripts and a daemon.
"use strict";

const assert = require("node:assert/strict");
const { execFileSync, spawn } = require("node:child_process");
const path = require("node:path");
const { test } = require("node:test");
const { DebugClient } = require("@vscode/debugadapter-testsupport");

const SUM = path.resolve("sum.lsl");
const THREAD = { threadId: 1 };
const lunatik = (...words) => execFileSync(process.env.LUNATIK, words, { encoding: "utf8" });

function session(name, body) {
  test(name, { timeout: 120_000 }, async (t) => {
    // The client's own start() passes only one argument.
    const adapter = spawn(process.env.LUNATIK, ["debug", "--dap"], { stdio: ["pipe", "pipe", "inherit"] });
    t.after(() => adapter.kill());
    const exit = new Promise((resolve) => adapter.on("exit", resolve));
    const client = new DebugClient("", "", "lunatik");
    client.defaultTimeout = 30_000;
    client.connect(adapter.stdout, adapter.stdin);
    const ask = async (command, args) => (await client.send(command, args)).body;
    const stop = async (command, reason, expected = {}, args = THREAD) =>
      (await Promise.all([client.assertStoppedLocation(reason, expected), ask(command, args)]))[0].body.stackFrames;
    const open = async (command, args, options = {}) => {
      await client.initializeRequest({ adapterID: "lunatik", ...options });
      await Promise.all([client.waitForEvent("initialized"), ask(command, args)]);
    };
    const children = async ({ variablesReference }) => (await ask("variables", { variablesReference })).variables;
    const scope = async (frame, name) => (await ask("scopes", { frameId: frame.id })).scopes.find((it) => it.name === name);
    await body({ client, ask, stop, open, children, scope });
    await client.disconnectRequest();
    assert.equal(await exit, 0);
  });
}

const shown = (variables) => variables.map(({ name, value }) => `${name}=${value}`);

session("a line's breakpoint is hit, and steps follow the source", async ({ client, stop }) => {
  await client.hitBreakpoint({ program: SUM }, { path: SUM, line: 12 });
  assert.equal((await stop("stepIn", "step", { path: SUM, line: 4 })).length, 2);
  await stop("next", "step", { line: 5 });
  assert.equal((await stop("stepOut", "step", { line: 12 })).length, 1);
  await client.setBreakpointsRequest({ source: { path: SUM }, breakpoints: [] });
  await Promise.all([client.assertOutput("stdout", "total 12\n"), client.continueRequest(THREAD)]);
});

session("variables are expanded, evaluated and set", async ({ client, ask, stop, open, children, scope }) => {
  await open("launch", { program: SUM, args: ["--clock", "virtual"] });
  const wanted = [{ name: "twice", condition: "n == 3" }, { name: "absent" }];
  const { breakpoints } = await ask("setFunctionBreakpoints", { breakpoints: wanted });
  assert.deepEqual(breakpoints.map((it) => it.verified), [true, false]);
  const [inner, outer] = await stop("configurationDone", "function breakpoint", { line: 4 });
  assert.equal(shown(await children(await scope(inner, "Locals")))[0], "n=3");
  const [items] = await children(await scope(outer, "Locals"));
  assert.deepEqual(shown(await children(items)), ["[0]=1", '[1]="two"']);
  const [, home] = await children(await scope(inner, "Globals"));
  await ask("setVariable", { variablesReference: home.variablesReference, name: "y", value: "7" });
  assert.deepEqual((await children(home)).map((it) => Number(it.value)), [1, 7, 3]);
  await ask("setVariable", { ...(await scope(inner, "Locals")), name: "n", value: "50" });
  const sum = await ask("evaluate", { expression: "i + total", frameId: outer.id });
  assert.deepEqual(sum, { result: "9", type: "integer", variablesReference: 0 });
  await assert.rejects(ask("evaluate", { expression: "unknown", frameId: inner.id }), /unknown/);
  await ask("evaluate", { expression: "post touch_start 2", context: "repl" });
  assert.deepEqual(shown(await children(await scope(inner, "Queue"))), ["[0]=touch_start(2)"]);
  await Promise.all([client.assertOutput("stdout", "total 106\n53\n"), ask("continue", THREAD)]);
  await assert.rejects(children(home), /no variables have the reference/);
});

session("an avatar touches an idle script", async ({ client, ask, stop, open }) => {
  await open("launch", { program: SUM });
  await ask("setFunctionBreakpoints", { breakpoints: [{ name: "touch_start" }] });
  await Promise.all([client.assertOutput("console", "nothing more can happen"), ask("configurationDone")]);
  await stop("evaluate", "function breakpoint", { line: 18 }, { expression: "/touch", context: "repl" });
});

session("lines may start at 0", async ({ ask, stop, open }) => {
  await open("launch", { program: "sum.lsl", stopOnEntry: true }, { linesStartAt1: false });
  const { breakpoints } = await ask("setBreakpoints", { source: { path: SUM }, breakpoints: [{ line: 13 }, { line: 500 }] });
  assert.deepEqual(breakpoints.map((it) => [it.verified, it.line]), [[true, 14], [false, undefined]]);
  await stop("configurationDone", "entry", { line: 8 });
  await stop("continue", "breakpoint", { line: 14 });
});

session("a fault stops the script and then ends it", async ({ client, ask, stop, open }) => {
  await open("launch", { program: SUM });
  await ask("setExceptionBreakpoints", { filters: [], filterOptions: [{ filterId: "fault", condition: "divisor == 0" }] });
  await ask("evaluate", { expression: "post touch_start 0", context: "repl" });
  await stop("configurationDone", "exception", { line: 18 });
  assert.match((await ask("exceptionInfo", THREAD)).description, /Math Error/);
  await Promise.all([client.waitForEvent("terminated"), ask("continue", THREAD)]);
});

for (const filterOptions of [[], [{ filterId: "fault", condition: "divisor == 1" }]]) {
  session(`a fault is passed with the filters ${JSON.stringify(filterOptions)}`, async ({ client, ask, open }) => {
    await open("launch", { program: SUM });
    await ask("setExceptionBreakpoints", { filters: [], filterOptions });
    await ask("evaluate", { expression: "post touch_start 0", context: "repl" });
    const [exited] = await Promise.all([client.waitForEvent("exited"), ask("configurationDone")]);
    assert.equal(exited.body.exitCode, 1);
  });
}

session("a step over an instruction passes a call", async ({ client, stop }) => {
  await client.hitBreakpoint({ program: SUM }, { path: SUM, line: 12 });
  for (let line = 12; line === 12; ) {
    const frames = await stop("next", "step", {}, { ...THREAD, granularity: "instruction" });
    assert.equal(frames.length, 1);
    line = frames[0].line;
  }
  assert.equal((await client.evaluateRequest({ expression: "i", frameId: 1 })).body.result, "0");
});

session("an image is debugged in its disassembly", async ({ ask, stop, open }) => {
  await open("launch", { program: "bare.lso", stopOnEntry: true });
  const [{ source, instructionPointerReference: start }] = await stop("configurationDone", "entry", { line: 1 });
  const lines = (await ask("source", { sourceReference: source.sourceReference })).content.split("\n");
  const { instructions } = await ask("disassemble", { memoryReference: start, instructionOffset: -2, instructionCount: 50 });
  assert.deepEqual([instructions.length, instructions[1].presentationHint, instructions[2].address], [50, "invalid", start]);
  const [next] = await stop("stepIn", "step", { line: 2 }, { ...THREAD, granularity: "instruction" });
  assert.equal(next.instructionPointerReference, instructions[3].address);
  await ask("setInstructionBreakpoints", { breakpoints: [{ instructionReference: instructions[5].address }] });
  await stop("continue", "instruction breakpoint", { line: 4 });
  const line = lines.findIndex((text) => text.includes("JUMP")) + 1;
  await ask("setBreakpoints", { source, breakpoints: [{ line }] });
  await stop("continue", "breakpoint", { line });
});

session("a daemon's script is attached to, paused, and lost", async ({ client, ask, stop, open }) => {
  lunatik("load", "s", "spin.lsl");
  await assert.rejects(ask("attach", { script: "s/absent" }), /absent/);
  await open("attach", { script: "s/spin" });
  await ask("configurationDone");
  assert.deepEqual((await ask("threads")).threads, [{ id: 1, name: "spin" }]);
  await stop("pause", "pause", { path: path.resolve("spin.lsl") });
  const terminated = client.waitForEvent("terminated");
  lunatik("unload", "s/spin");
  await terminated;
});
