#!/usr/bin/env node
// Stands in for systemctl on a machine of namespaces. It runs a unit's command as its user, with its variables and
// folders. It has no sandbox, no cgroup and no restarts, and stops only the main process.
const { execFileSync, spawn } = require('node:child_process');
const fs = require('node:fs');

const pairsIn = (text) => [...text.matchAll(/^(\w+)=(.*)$/gm)].map(([, key, value]) => [key, value]);

function read(unit) {
  const [, template, instance = ''] = /^([^@]+@?)(.*)$/.exec(unit);
  const pairs = pairsIn(fs.readFileSync(`/etc/systemd/system/${template}.service`, 'utf8').replaceAll('%i', instance));
  return (key) => pairs.filter(([name]) => name === key).map(([, value]) => value);
}

function variablesIn(entry) {
  const file = entry.replace(/^-/, '');
  if (file !== entry && !fs.existsSync(file)) return [];
  return pairsIn(fs.readFileSync(file, 'utf8')).map(([key, value]) => [key, value.replace(/^'(.*)'$/, '$1')]);
}

function start(unit) {
  const values = read(unit);
  const [user] = values('User');
  const [, , uid, gid, , HOME] = execFileSync('getent', ['passwd', user], { encoding: 'utf8' }).split(':');
  const own = [...values('Environment').flatMap(pairsIn), ...values('EnvironmentFile').flatMap(variablesIn)];
  const env = { PATH: process.env.PATH, HOME, ...Object.fromEntries(own) };
  const folders = [
    ...values('StateDirectory').map((name) => `/var/lib/${name}`),
    ...values('CacheDirectory').map((name) => `/var/cache/${name}`),
  ];
  for (const folder of folders) execFileSync('install', ['-d', '-m', '700', '-o', uid, '-g', gid, folder]);
  const [program, ...args] = values('ExecStart')[0]
    .replace(/\$(\w+)/g, (_, name) => env[name] ?? '')
    .trim()
    .split(/ +/);
  const log = fs.openSync(`/var/log/${unit}.log`, 'a');
  const child = spawn(program, args, {
    env,
    uid: +uid,
    gid: +gid,
    cwd: '/',
    detached: true,
    stdio: ['ignore', log, log],
  });
  fs.writeFileSync(`/run/${unit}.pid`, String(child.pid));
  child.unref();
}

function isAlive(pid) {
  try {
    return !/\) Z /.test(fs.readFileSync(`/proc/${pid}/stat`, 'utf8'));
  } catch {
    return false;
  }
}

async function stop(unit) {
  const pid = Number(fs.readFileSync(`/run/${unit}.pid`, 'utf8'));
  process.kill(pid, read(unit)('KillSignal')[0] ?? 'SIGTERM');
  while (isAlive(pid)) await new Promise((resolve) => setTimeout(resolve, 50));
}

async function main([verb, ...units]) {
  if (verb === 'enable' && units.shift() === '--now') return units.forEach(start);
  if (verb === 'restart') return Promise.all(units.map(stop)).then(() => units.forEach(start));
  if (verb !== 'daemon-reload') throw new Error(`This stand-in cannot ${verb}`);
}

void main(process.argv.slice(2));
