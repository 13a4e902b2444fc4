// Uses the page as a person would. web.rs starts it, on a testnet that is running.
const assert = require("node:assert/strict");
const { execFile, execSync } = require("node:child_process");
const path = require("node:path");
const run = require("node:util").promisify(execFile);
const { chromium } = require("playwright-core");

const given = JSON.parse(process.argv[2]);
const testnet = (...words) => run(given.testnet, [...words, "--dir", given.dir]);

async function main() {
  const executablePath = process.env.CHROMIUM ?? execSync("command -v chromium || command -v chromium-browser").toString().trim();
  const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
  const page = await browser.newPage({ viewport: { width: 1100, height: 800 } });
  page.setDefaultTimeout(60_000);
  const problems = [];
  page.on("console", (message) => ["error", "warning"].includes(message.type()) && problems.push(message.text()));
  page.on("pageerror", (error) => problems.push(String(error)));
  page.on("request", (request) => given.apis.some((api) => request.url().startsWith(api)) || problems.push(request.url()));
  const shows = (text) => page.locator("main").getByText(text).first().waitFor();
  const visited = new Map();
  const keep = async (name) => {
    visited.set(name, [page.url(), await page.locator("h1").first().textContent()]);
    const folder = process.env.QUORATE_SCREENSHOTS;
    if (folder) await page.screenshot({ path: path.join(folder, `${name}.png`), fullPage: true });
  };
  // Tabs to the first link with this text, and follows it.
  const follow = async (text) => {
    for (let presses = 0; presses < 200; presses++) {
      await page.keyboard.press("Tab");
      const [tag, words] = await page.evaluate(() => [document.activeElement.tagName, document.activeElement.textContent]);
      if (tag === "A" && words.includes(text)) return page.keyboard.press("Enter");
    }
    assert.fail(`no link with "${text}" is reached by keyboard`);
  };
  const search = async (text) => {
    await page.keyboard.press("/");
    await page.keyboard.type(text);
    await page.keyboard.press("Enter");
    await shows("Search for");
  };

  await page.goto(given.apis[0]);
  await shows("Ready");
  await shows("<script>");
  assert.equal(await page.locator("main script").count(), 0);
  assert.equal(await page.locator(".grid tbody tr").count(), 4);

  // A new contested round appears with no reload, and the keyboard's place is kept.
  await page.locator("main a", { hasText: "<script>" }).focus();
  await testnet("advance", "--epochs", "0", "--tasks", "1", "--contested", "1");
  const row = page.locator("tr", { hasText: `${given.epoch} / 1` }).filter({ hasText: "certified over dissent" });
  await row.waitFor();
  assert.equal(await page.evaluate(() => document.activeElement.textContent), "<script>");
  await keep("overview");
  await follow(await row.locator("a").textContent());
  for (const text of ["dissented", "It was contested", "The validators executed it", "Signed by validators"]) await shows(text);
  const liar = await page.locator("tr", { hasText: "dissented" }).locator("a").textContent();
  const [download] = await Promise.all([page.waitForEvent("download"), follow("Download the bundle")]);
  const quorate = path.join(path.dirname(given.testnet), "quorate");
  const audit = await run(quorate, ["audit", "--network", path.join(given.dir, "network.json"), await download.path()]);
  assert.match(audit.stdout, new RegExp(`${liar} +voted a WRONG result`));

  await search(` ${given.withBackup.toUpperCase()} `);
  await follow("count_primes");
  for (const text of ["Backups called", "did not answer", "dissented"]) await shows(text);
  await keep("round");

  await testnet("advance");
  await search(liar);
  await follow("miner of");
  await shows("voted against the audit");
  const reputations = (await page.locator("svg").getAttribute("aria-label")).match(/\d+/g).map(Number);
  assert.ok(reputations.length >= 3 && reputations.at(-1) < reputations.at(-2) - 2000, String(reputations));
  await keep("miner");

  await search("<script>");
  await follow("<script>");
  await page.locator("h1", { hasText: /^<script>$/ }).waitFor();
  await keep("project");

  await page.goto(`${given.apis[0]}/ui/#/snapshot/${given.project}/${given.largestEpoch}`);
  await shows("65,536");
  await keep("snapshot");
  const asked = Date.now();
  await follow("Next page");
  await page.locator("td", { hasText: /^100$/ }).waitFor();
  console.log(`the second page of 65,536 miners, by keyboard: ${Date.now() - asked} ms`);
  assert.ok((await page.locator("main *").count()) < 1000);

  await testnet("committee");
  await page.getByRole("link", { name: "Interfold" }).click();
  await page.locator("tr", { hasText: "certified" }).locator("a").click();
  await shows("Party id");
  await keep("interfold");

  await page.goto(`${given.apis[1]}/ui`);
  await shows("Not ready");
  await shows("a <b>drill</b>");

  // Each address, opened afresh as a shared link would be, and on a phone.
  await page.setViewportSize({ width: 360, height: 740 });
  for (const [name, [url, title]] of [...visited]) {
    await page.goto("about:blank");
    await page.goto(url);
    await page.locator("h1", { hasText: title }).first().waitFor();
    assert.ok(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth), `${name} is wider than a phone`);
    await keep(`${name}-phone`);
  }
  assert.deepEqual(problems, []);

  await testnet("stop", "validator-0");
  await page.getByText("The validator does not answer").waitFor();
  await browser.close();
  console.log("all pages passed");
}

main().catch((error) => {
  console.error(error);
  process.exit(1);
});
