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
    .match(/"[^"]*"|\S+/g)
    .map((word) => word.replaceAll('"', ''));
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

const pidOf = (unit) => Number(fs.readFileSync(`/run/${unit}.pid`, 'utf8'));
const isActive = (unit) => fs.existsSync(`/run/${unit}.pid`) && isAlive(pidOf(unit));

async function stop(unit) {
  if (isActive(unit)) process.kill(pidOf(unit), read(unit)('KillSignal')[0] ?? 'SIGTERM');
  while (isActive(unit)) await new Promise((resolve) => setTimeout(resolve, 50));
}

async function main([verb, ...words]) {
  const units = words.filter((word) => word !== '--now').map((unit) => unit.replace(/\.service$/, ''));
  if (!['daemon-reload', 'enable', 'is-active', 'restart', 'start', 'stop'].includes(verb))
    throw new Error(`This stand-in cannot ${verb}`);
  if (verb === 'is-active' && !units.some(isActive)) process.exitCode = 3;
  if (verb === 'stop' || verb === 'restart') await Promise.all(units.map(stop));
  if (verb === 'start' || verb === 'restart' || words.includes('--now'))
    units.filter((unit) => !isActive(unit)).forEach(start);
}

void main(process.argv.slice(2));
