// How the dashboard does with a large cluster: how soon a view is there, how soon a change shows, and how it scrolls.
import { setTimeout as sleep } from 'node:timers/promises';
import type { Browser, Page } from 'playwright-core';
import type { Client } from '#libs/client';
import { instanceActionRoute, instanceActions, routes } from '#libs/contract';
import { Failure } from '#libs/runtime';
import { launchChromium } from './chromium';
import { withCluster } from './cluster';
import { median, runBenchmark } from './report';
import { until } from './until';

const LOADS = 5;
const CHANGES = 20;
const BATCH = 5000;
/** Lets the sinks catch up with the creation, so that their backlog is not counted. */
const SETTLE_MS = 20_000;
const SCROLL = { frames: 300, pxPerFrame: 30 };
/** A frame takes 16.7 ms. */
const LATE_MS = 25;

/** `mark` is what stands for an instance in the view, and has its state as a tone. */
const VIEWS = [
  { name: 'overview', path: '/', mark: '.tiles a', markOf: (id: string) => `.tiles a[href$="${id}"]` },
  { name: 'instances', path: '/instances', mark: 'td a', markOf: (id: string) => `tr:has(a[href$="${id}"]) .state` },
] as const;

type View = (typeof VIEWS)[number];

/** Gives the time, on this machine's clock, of the frame after the one in which the selector has a match. */
const whenDrawn = (selector: string): string => `new Promise((resolve) => {
  const look = () => requestAnimationFrame(document.querySelector(${JSON.stringify(selector)}) ? () => resolve(Date.now()) : look);
  requestAnimationFrame(look);
})`;

const SCROLLING = `new Promise((resolve) => {
  const times = [];
  const step = (time) => {
    scrollBy(0, ${SCROLL.pxPerFrame});
    if (times.push(time) <= ${SCROLL.frames}) requestAnimationFrame(step);
    else resolve(times.slice(1).map((each, index) => each - times[index]));
  };
  requestAnimationFrame(step);
})`;

async function fill(client: Client, instances: number): Promise<void> {
  for (let made = 0; made < instances;) {
    const count = Math.min(BATCH, instances - made);
    const body = { name: `vm${made / BATCH}`, count, driver: 'sim', memoryMiB: 512 * 2 ** ((made / BATCH) % 4) };
    await client.call(routes.createInstance, { body });
    made += count;
    await until('the instances to run', async () => (await client.call(routes.getCluster)).instances.running === made);
  }
  await sleep(SETTLE_MS);
}

/** With an empty cache, from the navigation until instances are on screen. */
async function load(browser: Browser, link: string, { mark }: View): Promise<Readonly<{ page: Page; ms: number }>> {
  const page = await browser.newPage({ viewport: { width: 1440, height: 900 } });
  const begun = Date.now();
  await page.goto(link, { waitUntil: 'commit' });
  return { page, ms: (await page.evaluate<number>(whenDrawn(mark))) - begun };
}

/** From sending a pause or an unpause until the state that it ends in is on screen. */
async function changes(client: Client, page: Page, { mark, markOf }: View): Promise<number[]> {
  const ref = (await page.locator(mark).first().getAttribute('href'))?.split('/').at(-1) ?? '';
  const times: number[] = [];
  while (times.length < CHANGES) {
    const [verb, tone] = times.length % 2 === 0 ? (['pause', 'faint'] as const) : (['unpause', 'good'] as const);
    await sleep(300 + Math.random() * 700);
    const drawn = page.evaluate<number>(whenDrawn(`${markOf(ref)}[data-tone=${tone}]`));
    const begun = Date.now();
    await client.call(instanceActionRoute(verb, instanceActions[verb]), { ref });
    times.push((await drawn) - begun);
  }
  return times;
}

async function measure(browser: Browser, client: Client, token: string, view: View): Promise<object> {
  const link = `${client.url}${view.path}#token=${token}`;
  const loads: number[] = [];
  for (;;) {
    const { page, ms } = await load(browser, link, view);
    if (loads.push(ms) < LOADS) {
      await page.close();
      continue;
    }
    const shown = await changes(client, page, view);
    const frames = await page.evaluate<number[]>(SCROLLING);
    await page.close();
    return {
      firstViewMs: { median: median(loads), worst: Math.max(...loads) },
      changeMs: { median: median(shown), worst: Math.max(...shown) },
      framesPerSecond: Math.round((1000 * frames.length) / frames.reduce((sum, each) => sum + each)),
      lateFramesPercent: Math.round((100 * frames.filter((each) => each > LATE_MS).length) / frames.length),
      worstFrameMs: Math.round(Math.max(...frames)),
    };
  }
}

runBenchmark(async ([hosts = '1000', instances = '50000']) => {
  if (![hosts, instances].every((text) => /^[1-9]\d*$/.test(text)))
    throw new Failure('Usage: bench:dashboard -- [HOSTS [INSTANCES]]');
  await withCluster(['--hosts', '0', '--sim-hosts', hosts], async ({ client, token }) => {
    await fill(client, Number(instances));
    const browser = await launchChromium();
    try {
      for (const view of VIEWS)
        console.log(JSON.stringify({ view: view.name, ...(await measure(browser, client, token, view)) }));
    } finally {
      await browser.close();
    }
  });
});
