// Finding, reading and compiling modules is most of what a start costs, so the results are kept in one file, a pack.
// Node.js 20 has no cache of its own, and that of later versions spares only the compiling.
//
// A module is taken from the pack only if its file has not changed, and where a `require` leads only if neither end
// has. A pack is code that will run, so it and its folder must be the user's alone. With no usable pack, Node.js does
// the work.
const fs = require('node:fs');
const Module = require('node:module');
const { homedir } = require('node:os');
const path = require('node:path');
const v8 = require('node:v8');
const { Script } = require('node:vm');

/** By then a service has started, so the pack also gets the functions that V8 compiles on their first call. */
const SAVE_AFTER_MS = 5000;
const SAVE_TRIES = 12;
const KEEP_MS = 14 * 24 * 3600_000;
/** Only code that Node.js itself has compiled can import. */
const IMPORTS = /\bimport\s*\(/;

const isPrivate = ({ uid, mode }) => uid === process.geteuid() && (mode & 0o022) === 0;

function attempt(action) {
  try {
    return action();
  } catch {
    return undefined;
  }
}

/** Makes nothing above `drover`, which set-up makes: under sudo, root must leave no folders in the user's home. */
function packFolder() {
  const base = process.env.XDG_CACHE_HOME ?? '';
  const cache = path.join(path.isAbsolute(base) ? base : path.join(homedir(), '.cache'), 'drover');
  if (fs.statSync(cache).uid !== process.geteuid()) return undefined;
  const folder = path.join(cache, 'code');
  fs.mkdirSync(folder, { recursive: true, mode: 0o700 });
  return isPrivate(fs.lstatSync(folder)) ? folder : undefined;
}

function readPack(file) {
  const descriptor = fs.openSync(file, fs.constants.O_RDONLY | fs.constants.O_NOFOLLOW);
  try {
    const pack = isPrivate(fs.fstatSync(descriptor)) && v8.deserialize(fs.readFileSync(descriptor));
    return pack instanceof Map ? pack : undefined;
  } finally {
    fs.closeSync(descriptor);
  }
}

function writePack(file, pack) {
  const draft = `${file}.${process.pid}.draft`;
  try {
    fs.writeFileSync(draft, v8.serialize(pack), { flag: 'wx', mode: 0o600, flush: true });
    fs.renameSync(draft, file);
  } finally {
    fs.rmSync(draft, { force: true });
  }
  for (const name of fs.readdirSync(path.dirname(file))) {
    const other = path.join(path.dirname(file), name);
    if (Date.now() - fs.statSync(other).mtimeMs > KEEP_MS) fs.rmSync(other);
  }
}

function stampOf(file) {
  const stats = attempt(() => fs.statSync(file));
  return stats && `${stats.ino} ${stats.size} ${stats.ctimeMs}`;
}

const compile = (filename, source, cachedData) =>
  new Script(`(function (exports, require, module, __filename, __dirname) {\n${source}\n})`, {
    filename,
    lineOffset: -1,
    cachedData,
  });

function run(script, module) {
  const resolve = (request, options) => Module._resolveFilename(request, module, false, options);
  const { main, cache, extensions } = require;
  const ownRequire = Object.assign((request) => module.require(request), { resolve, main, cache, extensions });
  script.runInThisContext().call(module.exports, module.exports, ownRequire, module, module.filename, module.path);
}

class CodeCache {
  /** By file: its `stamp`, the file and stamp that each request `leads` to, and its `source` and `code`. */
  #kept;
  #checked = new Map();
  #compiled = new Map();
  #changed = false;

  constructor(file) {
    this.file = file;
    this.#kept = attempt(() => readPack(file)) ?? new Map();
  }

  /** The stamp is taken before the file is read, so a write in between makes the entry stale and never wrong. */
  #entryOf(filename) {
    if (!this.#checked.has(filename)) {
      const [stamp, kept] = [stampOf(filename), this.#kept.get(filename)];
      this.#checked.set(filename, kept && kept.stamp === stamp ? kept : { stamp, leads: new Map() });
    }
    return this.#checked.get(filename);
  }

  resolve(request, parent, resolveAnew) {
    const { leads } = this.#entryOf(parent);
    const lead = leads.get(request);
    if (lead && this.#entryOf(lead.file).stamp === lead.stamp) return lead.file;
    const file = resolveAnew();
    leads.set(request, { file, stamp: this.#entryOf(file).stamp });
    this.#changed = true;
    return file;
  }

  load(module, filename, loadAnew) {
    const entry = this.#entryOf(filename);
    if (entry.code) return run(compile(filename, entry.source.toString(), entry.code), module);
    module._compile = (source, _filename, format) => {
      delete module._compile;
      const script = format !== 'module' && !IMPORTS.test(source) && attempt(() => compile(filename, source));
      if (!script) return module._compile(source, filename, format);
      this.#compiled.set(entry, { source, script });
      this.#changed = true;
      return run(script, module);
    };
    return loadAnew(module, filename);
  }

  save() {
    if (!this.#changed) return;
    this.#changed = false;
    for (const [entry, { source, script }] of this.#compiled) {
      Object.assign(entry, { source: Buffer.from(source), code: script.createCachedData() });
    }
    this.#compiled.clear();
    const unused = [...this.#kept].filter(([file, { stamp }]) => !this.#checked.has(file) && stampOf(file) === stamp);
    writePack(this.file, new Map([...unused, ...this.#checked]));
  }
}

/** The package's `imports` say where requests lead, so a change to them starts a new pack. */
function packName(name) {
  const origin = [__dirname, process.version, v8.cachedDataVersionTag(), stampOf(__filename)];
  const text = JSON.stringify([...origin, require('../package.json').imports]);
  let hash = 0n;
  for (const byte of Buffer.from(text)) hash = BigInt.asUintN(64, (hash ^ BigInt(byte)) * 0x100000001b3n);
  return `${name}-${hash.toString(16)}`;
}

/**
 * Serves the `require`s of this program's start from the pack of this name. Programs that load much the same modules
 * should share one.
 */
exports.useCodeCache = (name) => {
  const folder = process.env.NODE_DISABLE_COMPILE_CACHE ? undefined : attempt(packFolder);
  if (!folder) return;
  const cache = new CodeCache(path.join(folder, packName(name)));

  const [resolveAnew, loadAnew] = [Module._resolveFilename, Module._extensions['.js']];
  Module._resolveFilename = (request, parent, isMain, options) => {
    const anew = () => resolveAnew.call(Module, request, parent, isMain, options);
    const isPlain = parent?.filename && !options?.paths && !Module.isBuiltin(request);
    return isPlain ? cache.resolve(request, parent.filename, anew) : anew();
  };
  Module._extensions['.js'] = (module, filename) => cache.load(module, filename, loadAnew);

  // V8 would refuse what is saved while its flags are not those of the start.
  const flags = v8.cachedDataVersionTag();
  const maySave = () => v8.cachedDataVersionTag() === flags;
  const save = () => maySave() && attempt(() => cache.save());
  process.on('exit', save);
  // A program that stays lets go of the pack, which is megabytes long.
  let triesLeft = SAVE_TRIES;
  const timer = setInterval(() => {
    if (!maySave() && --triesLeft > 0) return;
    clearInterval(timer);
    [Module._resolveFilename, Module._extensions['.js']] = [resolveAnew, loadAnew];
    process.off('exit', save);
    save();
  }, SAVE_AFTER_MS).unref();
};
