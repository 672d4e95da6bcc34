"""A report in Chromium, offline, as a reader has it."""

import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

needs_chromium = pytest.mark.skipif(
    not shutil.which("chromium"), reason="it needs chromium on the path"
)
at_both_widths = pytest.mark.parametrize("width", [1280, 390])

# Before each click everything is folded away, so that the link has to open what it leads to.
FOLLOW_EVERY_LINK = """() => {
  const links = new Map([...document.links].map((link) => [link.getAttribute("href"), link]));
  const bar = document.querySelector("nav").getBoundingClientRect();
  const top = bar.height < innerHeight ? bar.bottom - 1 : 0;
  const lost = [...links].filter(([address, link]) => {
    const target = document.getElementById(address.slice(1));
    if (!target) return true;
    document.querySelectorAll("details[open]").forEach((each) => (each.open = false));
    link.click();
    const at = target.getBoundingClientRect().top;
    const isInSight = target === document.body ? scrollY === 0 : top <= at && at < innerHeight;
    return !(isInSight && target.checkVisibility() && target.open !== false);
  });
  return [links.size, lost.map(([address]) => address)];
}"""


@contextmanager
def opened(file, width):
    """The page must raise no error, and ask for nothing but itself."""
    errors, requests = [], []
    with sync_playwright() as playwright:
        # Chromium would otherwise ignore links that are followed this quickly.
        flags = ["--disable-ipc-flooding-protection"]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        page = browser.new_page(viewport={"width": width, "height": 800}, offline=True)
        page.on("console", lambda message: errors.append(message.text))
        page.on("pageerror", lambda error: errors.append(error))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(file.as_uri())
        yield page
    assert (errors, requests) == ([], [file.as_uri()])


def unfold(page):
    page.eval_on_selector_all("details", "all => all.forEach(each => each.open = true)")


def saved_by(page, button):
    with page.expect_download() as download:
        button.click()
    return download.value.path().read_bytes()
