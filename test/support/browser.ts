import axe from 'axe-core';
import type { Browser, Locator, Page } from 'playwright-core';
import { eventually } from './eventually';

type Role = Parameters<Page['getByRole']>[0];

/** Chromium logs each refusal and each lost connection by itself, whatever the page makes of them. */
const NETWORK_NOISE = /^Failed to load resource|^WebSocket connection to/;

/** One tab on the dashboard, driven by what a person sees in it. */
export class Tab {
  /** Exceptions, complaints of the console and of the content security policy, and requests to anywhere else. */
  readonly faults: string[] = [];

  private constructor(
    readonly page: Page,
    private readonly url: string,
  ) {
    page.setDefaultTimeout(60_000);
    page.on('pageerror', (error) => this.faults.push(error.message));
    page.on('dialog', (dialog) => this.faults.push(`a script said: ${dialog.message()}`));
    page.on('request', (request) => request.url().includes(url) || this.faults.push(`fetched ${request.url()}`));
    page.on('console', (message) => {
      if (['error', 'warning'].includes(message.type()) && !NETWORK_NOISE.test(message.text()))
        this.faults.push(message.text());
    });
  }

  static async open(browser: Browser, url: string): Promise<Tab> {
    const context = await browser.newContext({ viewport: { width: 1280, height: 800 }, timezoneId: 'UTC' });
    return new Tab(await context.newPage(), url);
  }

  visit = (path: string) => this.page.goto(this.url + path);

  the = (role: Role, name: string, within: Page | Locator = this.page) => within.getByRole(role, { name, exact: true });

  follow = (name: string) => this.the('link', name).first().click();

  press = (name: string) => this.the('button', name).first().click();

  sees = (text: string | RegExp, within: Page | Locator = this.page) => within.getByText(text).first().waitFor();

  /** The rows of a table, as their cells' text. */
  async rows(table: string): Promise<string[][]> {
    const rows = await this.the('group', table).locator('tbody tr').allInnerTexts();
    return rows.map((row) => row.split('\t').map((cell) => cell.trim()));
  }

  isIn = (state: string) => this.page.locator('.titled .state', { hasText: new RegExp(`^${state}`) }).waitFor();

  /** Presses a button that asks first, and says yes. */
  async confirm(name: string, fill?: (dialog: Locator) => Promise<unknown>): Promise<void> {
    await this.press(name);
    const dialog = this.page.getByRole('dialog');
    await fill?.(dialog);
    await this.the('button', name, dialog).click();
    await dialog.waitFor({ state: 'detached' });
  }

  /** What is said beside a field that was refused. */
  refusalOf(label: string): Promise<string> {
    const field = this.page.getByLabel(label, { exact: true });
    return eventually(async () => {
      expect(await field.getAttribute('aria-invalid')).toBe('true');
      return this.page.locator(`[id="${await field.getAttribute('aria-describedby')}"]`).innerText();
    });
  }

  /** The serious findings of axe. Only colours differ in the dark. */
  async findings(): Promise<string[]> {
    if (!(await this.page.evaluate('"axe" in window'))) await this.page.evaluate(axe.source);
    const run = async (colorScheme: 'light' | 'dark', options: object) => {
      await this.page.emulateMedia({ colorScheme });
      const settings = JSON.stringify({ resultTypes: ['violations'], preload: false, ...options });
      const found: axe.Result[] = await this.page.evaluate(`axe.run(${settings}).then((all) => all.violations)`);
      return found
        .filter(({ impact }) => impact === 'serious' || impact === 'critical')
        .flatMap(({ id, nodes }) => nodes.map(({ html }) => `${colorScheme} ${id}: ${html}`));
    };
    return [...(await run('dark', { runOnly: ['color-contrast'] })), ...(await run('light', {}))];
  }
}
